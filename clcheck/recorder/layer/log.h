/* The log of one process: records appended to a file that is mapped into memory.
 *
 * The mapping is shared, so whatever was written survives a crash or a kill with no system call
 * for each record. `../hook/records.py` describes the records.
 */
#ifndef CLCHECK_LOG_H
#define CLCHECK_LOG_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)
#define EXPORT __attribute__((visibility("default")))

typedef uint64_t word;

enum { DISPATCH_SIZE = 149 }; /* the functions of OpenCL 3.0 */

enum kind {
    PROCESS = 1, REPEAT, LOST, SITE, FAILED, EXTENSION, DEVICE_INFO, QUEUE,
    SOURCE, BINARY, BUILD, HEADER, LINK, BUILD_LOG, KERNEL, CLONE, ARGUMENT, SVM_ARGUMENT,
    BUFFER, SUB_BUFFER, IMAGE, FOREIGN, SAMPLER, RETAIN, RELEASE, SVM_ALLOC, SVM_FREE,
    LAUNCH, TRANSFER, MAP, UNMAP, MARKER, BARRIER, FINISH, WAIT,
};

struct record {
    enum kind kind;
    uint32_t site;
    const word *words;
    size_t count;
    const void *text;
    size_t length;
};

/* The arguments of a `struct record` from `words` to `count`. */
#define WORDS(...) (word[]){__VA_ARGS__}, sizeof((word[]){__VA_ARGS__}) / sizeof(word)
#define ADDRESS(pointer) ((word)(uintptr_t)(pointer))

/* Whether there is a folder to write to. */
int log_start(void);
void log_lock(void);
void log_unlock(void);
/* Both need the lock. */
void log_append(const struct record *record);
uint64_t log_count(void);
/* Takes the lock. */
void log_write(const struct record *record);

/* The number of the application's call stack, which is written to the log when it is first seen. */
uint32_t call_site(void);

#pragma GCC visibility pop

#endif
