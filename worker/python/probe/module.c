/* The Python probe's callback. It is in C because a callback in Python runs signal handlers, and the
 * collector swallows what they raise: a Ctrl-C would be lost. The stable ABI serves CPython 3.6 and later.
 *
 * A free-threaded build lays objects out differently, so it cannot import this module. It calls
 * proctally_python_function instead. That works because the code here reaches objects only through calls. */
#define Py_LIMITED_API 0x03060000
#include <Python.h>
#include <pthread.h>

#include "worker/clock.h"
#include "worker/lib/for_probes.h"

/* Py_mod_multiple_interpreters and Py_MOD_PER_INTERPRETER_GIL_SUPPORTED, which joined the stable ABI in 3.12.
 */
#define SLOT_MULTIPLE_INTERPRETERS 3
#define OWN_GIL_SUPPORTED ((void *)2)

PyMODINIT_FUNC PyInit__proctally_probe(void);
PROCTALLY_PUBLIC PyObject *proctally_python_function(const char *name);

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
    uint64_t now_ns = worker_clock_ns(CLOCK_MONOTONIC);
    if (PyUnicode_CompareWithASCIIString(phase, "start") == 0)
        started_ns = now_ns;
    else if (started_ns != 0)
        proctally_runtime_pause(runtime, now_ns - started_ns, 1);
    return none();
}

static void make_series(void) {
    runtime = proctally_runtime_get("python");
    pthread_atfork(NULL, NULL, claim_heap);
    claim_heap();
}

/* Each interpreter in the process calls this, and they may run at the same time. */
static PyObject *start(PyObject *Py_UNUSED(module), PyObject *earlier_pauses) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t pauses = PyLong_AsUnsignedLongLong(earlier_pauses);
    if (PyErr_Occurred())
        return NULL;
    pthread_once(&once, make_series);
    proctally_runtime_pause(runtime, 0, pauses);
    return none();
}

static PyObject *report_removal(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(arguments)) {
    proctally_gauge_set(probe_undercount_get(SHM_UNDERCOUNT_PYTHON_CALLBACK), SHM_UNDERCOUNT_CERTAIN);
    return none();
}

static PyMethodDef methods[] = {
    {"start", start, METH_O, "Makes the series, and counts the collections that came before the probe."},
    {"proctally_on_collection", on_collection, METH_VARARGS, "For gc.callbacks."},
    {"report_removal", report_removal, METH_NOARGS, "Tells the agent that the callback was removed."},
    {0},
};

PyObject *proctally_python_function(const char *name) {
    for (PyMethodDef *method = methods; method->ml_name; method++)
        if (strcmp(method->ml_name, name) == 0)
            return PyCFunction_NewEx(method, NULL, NULL);
    return none();
}

/* The version reads like "3.12.1 (main, ...". */
static bool has_own_gils(void) {
    return strverscmp(Py_GetVersion(), "3.12") > 0;
}

PyMODINIT_FUNC PyInit__proctally_probe(void) {
    static PyModuleDef_Slot slots[] = {{SLOT_MULTIPLE_INTERPRETERS, OWN_GIL_SUPPORTED}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_proctally_probe", .m_methods = methods};
    /* An older Python refuses a slot that it does not know. */
    definition.m_slots = has_own_gils() ? slots : NULL;
    return PyModuleDef_Init(&definition);
}
