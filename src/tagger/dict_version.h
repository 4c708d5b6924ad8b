/* Version numbers that detect the modification of a dict. See dict_version.pxd. */
#include <Python.h>
#include <stdint.h>

#if PY_VERSION_HEX < 0x030C0000

/* CPython maintains a version number in every dict (PEP 509). */
static inline int track_dict_version(PyObject *dict) { return 0; }

static inline uint64_t get_dict_version(PyObject *dict) {
    return ((PyDictObject *)dict)->ma_version_tag;
}

#else

/* A dict watcher counts modifications in a hash table indexed by the dict's address.
   A collision only invalidates a cache unnecessarily. */
#define N_DICT_VERSION_COUNTERS 4096
static uint64_t dict_version_counters[N_DICT_VERSION_COUNTERS];

static inline uint64_t *get_dict_version_counter(PyObject *dict) {
    return &dict_version_counters[(uintptr_t)dict / 64 % N_DICT_VERSION_COUNTERS];
}

static int increment_dict_version(
    PyDict_WatchEvent event, PyObject *dict, PyObject *key, PyObject *value
) {
    *get_dict_version_counter(dict) += event != PyDict_EVENT_DEALLOCATED;
    return 0;
}

static int track_dict_version(PyObject *dict) {
    static int watcher_id = -1;
    if (watcher_id < 0) watcher_id = PyDict_AddWatcher(increment_dict_version);
    if (watcher_id < 0) {
        PyErr_SetString(PyExc_NotImplementedError, "No dict watcher ID is available.");
        return -1;
    }
    return PyDict_Watch(watcher_id, dict);
}

static inline uint64_t get_dict_version(PyObject *dict) { return *get_dict_version_counter(dict); }

#endif
