/* The Python probe's callback. It is in C because a callback in Python runs signal handlers, and the
 * collector swallows what they raise: a Ctrl-C would be lost. The stable ABI serves CPython 3.6 and later. */
#define Py_LIMITED_API 0x03060000
#include <Python.h>
#include <pthread.h>

#include "collectors/inproc/clock.h"
#include "collectors/inproc/proctally.h"

PyMODINIT_FUNC PyInit__proctally_probe(void);

static proctally_runtime *runtime;
static __thread uint64_t started_ns;

static void claim_heap(void) {
    proctally_runtime_native_heap(runtime);
}

/* In some headers from 3.12 on, Py_RETURN_NONE takes no reference, which older interpreters need. */
static PyObject *none(void) {
    Py_IncRef(Py_None);
    return Py_None;
}

static PyObject *on_collection(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *phase = PyTuple_GetItem(arguments, 0);
    if (!phase)
        return NULL;
    uint64_t now_ns = inproc_clock_ns(CLOCK_MONOTONIC);
    if (PyUnicode_CompareWithASCIIString(phase, "start") == 0)
        started_ns = now_ns;
    else if (started_ns != 0)
        proctally_runtime_pause(runtime, now_ns - started_ns, 1);
    return none();
}

static PyObject *start(PyObject *Py_UNUSED(module), PyObject *earlier_pauses) {
    uint64_t pauses = PyLong_AsUnsignedLongLong(earlier_pauses);
    if (PyErr_Occurred())
        return NULL;
    if (!runtime)
        pthread_atfork(NULL, NULL, claim_heap);
    runtime = proctally_runtime_get("python");
    proctally_runtime_pause(runtime, 0, pauses);
    claim_heap();
    return none();
}

static PyMethodDef methods[] = {
    {"start", start, METH_O, "Makes the series, and counts the collections that came before the probe."},
    {"on_collection", on_collection, METH_VARARGS, "For gc.callbacks."},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_proctally_probe", .m_methods = methods};

PyMODINIT_FUNC PyInit__proctally_probe(void) {
    return PyModule_Create(&definition);
}
