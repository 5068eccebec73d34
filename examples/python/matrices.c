/* A C extension for Python. Nothing here is written for PACE. */
#include <Python.h>

static void product(Py_ssize_t n, const double *a, const double *b, double *c)
{
    for (Py_ssize_t i = 0; i < n; i++)
        for (Py_ssize_t j = 0; j < n; j++) {
            double sum = 0;
            for (Py_ssize_t k = 0; k < n; k++)
                sum += a[i * n + k] * b[k * n + j];
            c[i * n + j] = sum;
        }
}

static int is_square(const Py_buffer *matrix, int n)
{
    return n > 0 && matrix->len / (Py_ssize_t)sizeof(double) == (long long)n * n;
}

static PyObject *multiply(PyObject *module, PyObject *arguments)
{
    Py_buffer a, b, c;
    int n;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "iy*y*w*", &n, &a, &b, &c))
        return NULL;
    int fits = is_square(&a, n) && is_square(&b, n) && is_square(&c, n);
    if (fits)
        product(n, a.buf, b.buf, c.buf);
    PyBuffer_Release(&a);
    PyBuffer_Release(&b);
    PyBuffer_Release(&c);
    if (!fits)
        return PyErr_Format(PyExc_ValueError, "each matrix must hold %d by %d doubles", n, n);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {
    {"multiply", multiply, METH_VARARGS, "multiply(n, a, b, c) stores the product of a and b in c."},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "matrices", .m_methods = methods};

PyMODINIT_FUNC PyInit_matrices(void)
{
    return PyModuleDef_Init(&definition);
}
