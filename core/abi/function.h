/* The one C signature of every hook and registered function. */
#ifndef TENON_ABI_FUNCTION_H
#define TENON_ABI_FUNCTION_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#define TENON_ABI_MAJOR 1
#define TENON_ABI_MINOR 1
/* The newest version of the IR. A text names the oldest version that has all that it holds. */
#define TENON_IR_VERSION 2

#ifdef __cplusplus
#define TENON_EXPORT extern "C" TENON_VISIBLE
#else
#define TENON_EXPORT TENON_VISIBLE
#endif

/* DLPack's code for bool, which its headers lack before 0.8. */
#define TENON_DLPACK_BOOL 6

typedef int32_t TenonStatus;
enum {
  TENON_OK = 0,
  TENON_FAILED = 1,      /* The input is at fault, or the operation failed. */
  TENON_UNAVAILABLE = 2, /* This machine lacks a plugin, a driver or a device. */
  TENON_DECLINED = 3,    /* A build hook leaves its region to the next target. */
  TENON_BUG = 4          /* The callee is at fault. */
};

enum {
  TENON_VALUE_NONE = 0,
  TENON_VALUE_INTEGER = 1,
  TENON_VALUE_REAL = 2,
  TENON_VALUE_BYTES = 3, /* Text is UTF-8, and need not end in a zero. */
  TENON_VALUE_POINTER = 4,
  TENON_VALUE_TENSOR = 5,
  TENON_VALUE_LIST = 6
};

/* A value owns nothing. */
typedef struct TenonValue {
  int32_t kind;
  size_t size; /* The number of bytes or of items. */
  union {
    int64_t integer;
    double real;
    const char* bytes;
    const void* pointer;
    const DLTensor* tensor;
    const struct TenonValue* items;
  } as;
} TenonValue;

/* The caller zeroes a result, and the callee fills it: with its value or, on failure, with a
 * message. The value stays valid until the caller calls `release(owner)`, where that is not null.
 * It may point into the call's arguments, which the caller keeps for as long. */
typedef struct TenonResult {
  TenonValue value;
  void* owner;
  void (*release)(void* owner);
} TenonResult;

/* `context` is null for a plugin's hooks. Functions may be called from several threads at once. */
typedef TenonStatus (*TenonFunction)(void* context, const TenonValue* arguments, size_t count,
                                     TenonResult* result);

/* How TENON_EXPORT shows a function outside its library. */
#ifdef _WIN32
#define TENON_VISIBLE __declspec(dllexport)
#else
#define TENON_VISIBLE __attribute__((visibility("default")))
#endif

#endif
