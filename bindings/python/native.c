/* privcall._native: calls the ready-made vault without the GIL. _native.pyi has its interface. */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include "keys/client/secret.h"
#include "keys/library/error.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define KEY    "privcall.key"
#define SECRET "privcall.secret"

/* Python runs its signal handlers here. One that raises an exception ends the call. */
static bool is_interrupted(void)
{
    PyGILState_STATE state = PyGILState_Ensure();
    bool has_raised = PyErr_Occurred() != NULL || PyErr_CheckSignals() != 0;

    PyGILState_Release(state);
    return has_raised;
}

static PyObject *raise_as(PyObject *type, int err)
{
    if (PyErr_Occurred() != NULL)
        return NULL; /* from a signal handler */
    PyObject *message = PyUnicode_DecodeFSDefault(privcall_error());
    PyObject *arguments = type == PyExc_OSError ? Py_BuildValue("(iN)", -err, message)
                                                : Py_BuildValue("(N)", message);

    if (arguments != NULL)
        PyErr_SetObject(type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

/* OSError chooses its own subclass by the number. */
static PyObject *raise_error(int err)
{
    bool is_bad_value = err == -EINVAL || err == -EKEYREJECTED || err == -EFBIG || err == -E2BIG;

    return raise_as(is_bad_value ? PyExc_ValueError : PyExc_OSError, err);
}

/* The types are those of os.environ and of cryptography's loaders. */
static PyObject *raise_load_error(int err, bool is_variable, bool has_password)
{
    if (err == -ENOENT && is_variable)
        return raise_as(PyExc_KeyError, err);
    if (err == -EKEYREJECTED && !has_password)
        return raise_as(PyExc_TypeError, err);
    return raise_error(err);
}

static void free_key(PyObject *capsule)
{
    privcall_key_free(PyCapsule_GetPointer(capsule, KEY));
}

static void free_secret(PyObject *capsule)
{
    privcall_secret_free(PyCapsule_GetPointer(capsule, SECRET));
}

static int to_key(PyObject *capsule, void **key)
{
    return (*key = PyCapsule_GetPointer(capsule, KEY)) != NULL;
}

static int to_secret(PyObject *capsule, void **secret)
{
    return (*secret = PyCapsule_GetPointer(capsule, SECRET)) != NULL;
}

/* A variable is loaded with the GIL, which keeps Python's other threads from the environment. */
static PyObject *load_key(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct privcall_key *key;
    const char *source;
    const char *password;
    Py_ssize_t password_size;
    int is_variable;
    int err;

    if (!PyArg_ParseTuple(arguments, "ypz#", &source, &is_variable, &password, &password_size))
        return NULL;
    if (is_variable) {
        err = privcall_key_from_env(&key, source, password, (size_t)password_size);
    } else {
        PyThreadState *thread = PyEval_SaveThread();
        err = privcall_key_from_file(&key, source, password, (size_t)password_size);
        PyEval_RestoreThread(thread);
    }
    if (err != 0)
        return raise_load_error(err, is_variable, password != NULL);
    size_t size;
    const unsigned char *public_der = privcall_key_public(key, &size);
    PyObject *capsule = PyCapsule_New(key, KEY, free_key);
    if (capsule != NULL)
        return Py_BuildValue("(Ny#)", capsule, public_der, (Py_ssize_t)size);
    privcall_key_free(key);
    return NULL;
}

static PyObject *load_secret(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct privcall_secret *secret;
    const char *source;
    int is_variable;
    int kind;
    int err;

    if (!PyArg_ParseTuple(arguments, "ypi", &source, &is_variable, &kind))
        return NULL;
    if (is_variable) {
        err = privcall_secret_from_env(&secret, kind, source);
    } else {
        PyThreadState *thread = PyEval_SaveThread();
        err = privcall_secret_from_file(&secret, kind, source);
        PyEval_RestoreThread(thread);
    }
    if (err != 0)
        return raise_load_error(err, is_variable, false);
    PyObject *capsule = PyCapsule_New(secret, SECRET, free_secret);
    if (capsule == NULL)
        privcall_secret_free(secret);
    return capsule;
}

static int call_key(struct privcall_key *key, int action, const struct privcall_scheme *scheme,
                    const Py_buffer *input, unsigned char *output, size_t *size)
{
    if (action == PC_SIGN)
        return privcall_key_sign(key, scheme, input->buf, (size_t)input->len, output, size);
    if (action == PC_DECRYPT)
        return privcall_key_decrypt(key, scheme, input->buf, (size_t)input->len, output, size);
    return privcall_key_exchange(key, input->buf, (size_t)input->len, output, size);
}

static PyObject *use_key(PyObject *Py_UNUSED(module), PyObject *arguments, PyObject *keywords)
{
    static char *names[] = {
        "", "", "", "hash", "padding", "mask_hash", "salt_length", "label", "deterministic", NULL};
    struct privcall_scheme scheme = {.size = sizeof scheme};
    unsigned char output[PC_RSA_MAX_BYTES];
    size_t size = sizeof output;
    Py_ssize_t label_size = 0;
    Py_buffer input;
    void *key;
    int action;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O&iy*|iiiiy#p", names, to_key, &key,
                                     &action, &input, &scheme.hash, &scheme.padding,
                                     &scheme.mask_hash, &scheme.salt_len, &scheme.label,
                                     &label_size, &scheme.is_deterministic))
        return NULL;
    scheme.label_len = (size_t)label_size;
    PyThreadState *thread = PyEval_SaveThread();
    int err = call_key(key, action, &scheme, &input, output, &size);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&input);
    if (err != 0)
        return raise_error(err);
    return PyBytes_FromStringAndSize((const char *)output, (Py_ssize_t)size);
}

/* A Fernet token is longer than any other result for an input of the same size. */
static size_t room_for(int action, size_t input_size)
{
    if (action == PC_SIGN)
        return PRIVCALL_MAC_MAX;
    if (action == PC_SIGN_WITH_ALL)
        return (size_t)PRIVCALL_MAC_MAX * PC_SECRET_KEYS_MAX;
    return MIN(action == PC_DECRYPT ? input_size : PRIVCALL_FERNET_SIZE(input_size),
               PC_SECRET_RESULT_MAX);
}

static PyObject *call_secret(struct privcall_secret *secret, int action, struct pc_key_job job,
                             PyObject *not_authentic)
{
    size_t size = room_for(action, job.input.size);
    struct pc_failure failure;
    PyObject *result;

    job.size = &size;
    job.output = PyMem_Malloc(size);
    if (job.output == NULL)
        return PyErr_NoMemory();
    PyThreadState *thread = PyEval_SaveThread();
    int err = pc_library_result(pc_secret_use(secret, action, &job, &failure), &failure);
    PyEval_RestoreThread(thread);
    if (err == 0)
        result = PyBytes_FromStringAndSize((const char *)job.output, (Py_ssize_t)size);
    else if (err == -EBADMSG || err == -EKEYEXPIRED || (err == -E2BIG && action == PC_DECRYPT))
        result = raise_as(not_authentic, err);
    else
        result = raise_error(err);
    PyMem_Free(job.output);
    return result;
}

static PyObject *use_secret(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *not_authentic = PyExc_ValueError;
    struct pc_scheme scheme = {0};
    Py_buffer input;
    Py_buffer label;
    void *secret;
    int action;

    if (!PyArg_ParseTuple(arguments, "O&iy*y*|OiH", to_secret, &secret, &action, &input, &label,
                          &not_authentic, &scheme.digest, &scheme.variant))
        return NULL;
    const struct pc_key_job job = {.scheme = &scheme,
                                   .input = {input.buf, (size_t)input.len},
                                   .label = {label.buf, (size_t)label.len}};
    PyObject *result = call_secret(secret, action, job, not_authentic);
    PyBuffer_Release(&input);
    PyBuffer_Release(&label);
    return result;
}

static PyObject *wipe_item(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    PyObject *dict;
    PyObject *name;

    if (!PyArg_ParseTuple(arguments, "O!O", &PyDict_Type, &dict, &name))
        return NULL;
    PyObject *value = PyObject_CallMethod(dict, "pop", "OO", name, Py_None);
    if (value == NULL)
        return NULL;
    /* Whoever else holds the value may use it as a key, which must not turn into zeros. */
    if (Py_REFCNT(value) == 1) {
        Py_ssize_t size = 0;
        char *text = NULL;
        if (PyUnicode_Check(value))
            text = (char *)PyUnicode_AsUTF8AndSize(value, &size); /* for ASCII, its own memory */
        else
            (void)PyBytes_AsStringAndSize(value, &text, &size);
        if (text != NULL)
            explicit_bzero(text, (size_t)size);
        else
            PyErr_Clear(); /* Python gives no access to a string that is not UTF-8. */
    }
    Py_DECREF(value);
    return Py_NewRef(Py_None);
}

static int add_constants(PyObject *module)
{
    static const struct {
        const char *name;
        int value;
    } constants[] = {
        {"SIGN", PC_SIGN},
        {"SIGN_WITH_ALL", PC_SIGN_WITH_ALL},
        {"ENCRYPT", PC_ENCRYPT},
        {"DECRYPT", PC_DECRYPT},
        {"DERIVE", PC_DERIVE},
        {"HMAC", PRIVCALL_HMAC},
        {"FERNET", PRIVCALL_FERNET},
        {"AES_GCM", PRIVCALL_AES_GCM},
        {"SALT_PREFIX", PC_VARIANT_SALT_PREFIX},
        {"SALT_MAC", PC_VARIANT_SALT_MAC},
        {"PKCS1", PRIVCALL_PKCS1},
        {"OAEP", PRIVCALL_OAEP},
        {"PSS", PRIVCALL_PSS},
        {"SALT_AS_DIGEST", PRIVCALL_SALT_AS_DIGEST},
        {"SALT_MAX", PRIVCALL_SALT_MAX},
    };

    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (PyModule_AddIntConstant(module, constants[i].name, constants[i].value) != 0)
            return -1;
    return 0;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyMethodDef methods[] = {
        {"load_key", load_key, METH_VARARGS, NULL},
        {"load_secret", load_secret, METH_VARARGS, NULL},
        {"use_key", (PyCFunction)(void (*)(void))use_key, METH_VARARGS | METH_KEYWORDS, NULL},
        {"use_secret", use_secret, METH_VARARGS, NULL},
        {"wipe_item", wipe_item, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef_Slot slots[] = {{Py_mod_exec, add_constants}, {0}};
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "privcall._native",
                                            .m_methods = methods, .m_slots = slots};

    pc_keys_set_interrupt_check(is_interrupted);
    return PyModuleDef_Init(&definition);
}
