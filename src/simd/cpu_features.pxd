# Run-time detection of the vector extensions that the CPU and the operating system support.

cdef extern from *:
    """
    /* __builtin_cpu_supports would need a runtime library that some compilers lack. */
    #ifdef __x86_64__
    #include <cpuid.h>
    static int get_max_vector_bytes(void) {
        const unsigned avx = bit_FMA | bit_OSXSAVE | bit_AVX;
        const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL;
        unsigned eax, ebx, ecx, edx, saved_state;
        if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || (ecx & avx) != avx) return 16;
        /* The operating system must also save these registers on a context switch. */
        __asm__ volatile("xgetbv" : "=a"(saved_state), "=d"(edx) : "c"(0));
        if (!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return 16;
        if (!(ebx & bit_AVX2) || (saved_state & 0x06) != 0x06) return 16;
        return (ebx & avx512) == avx512 && (saved_state & 0xE0) == 0xE0 ? 64 : 32;
    }
    #else
    #define get_max_vector_bytes() 16
    #endif
    """
    int get_max_vector_bytes()
