# Each of these moves a vector's values into a numpy array, and frees the vector.

import numpy

cdef object _copied(const void* values, size_t count, size_t width, str kind):
    array = numpy.empty(count, kind)
    cdef uint8_t[::1] target = array.view("u1")
    if count:
        memcpy(&target[0], values, count * width)
    return array


cdef inline object taken_int64(vector[int64_t]& values):
    cdef vector[int64_t] own
    own.swap(values)
    return _copied(own.data(), own.size(), 8, "i8")


cdef inline object taken_int32(vector[int32_t]& values):
    cdef vector[int32_t] own
    own.swap(values)
    return _copied(own.data(), own.size(), 4, "i4")


cdef inline object taken_uint8(vector[uint8_t]& values):
    cdef vector[uint8_t] own
    own.swap(values)
    return _copied(own.data(), own.size(), 1, "u1")
