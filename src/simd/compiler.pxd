# Hints to the C compiler.
#
# Cython requires every function in a .pxd file to be `inline`. One that returns `noinline_void`
# is not inlined, and all its callees are inlined into it. The compiler therefore specializes
# each callee for the constant arguments that it is passed.

cdef extern from *:
    """
    #define NOINLINE(type) __attribute__((noinline, flatten)) type
    """
    ctypedef void noinline_void "NOINLINE(void)"

cdef extern from * nogil:
    """
    #define UNLIKELY(condition) (__builtin_expect(condition, 0) && ({ __asm__ volatile(""); 1; }))
    """
    # Marks a condition as rarely true. It also prevents a conditional move, which would make
    # the following instructions depend on the condition.
    bint unlikely "UNLIKELY"(bint)
