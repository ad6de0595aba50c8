/* A layer for the OpenCL loader, which writes down each call and passes it on unchanged.
 *
 * It judges nothing, and never reads a buffer. It declares the little of OpenCL that it needs, so
 * that it builds with no OpenCL headers.
 */
#define _GNU_SOURCE
#include "log.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNKNOWN UINT64_MAX

typedef void *handle;
typedef int32_t cl_int;
typedef uint32_t cl_uint;
typedef uint64_t cl_flags;
typedef const size_t *sizes;

enum {
    CL_INVALID_VALUE = -30,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_PROGRAM_DEVICES = 0x1163,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
    CL_KERNEL_LOCAL_MEM_SIZE = 0x11B2,
    CL_QUEUE_DEVICE = 0x1091,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_MEM_OBJECT_IMAGE2D = 0x10F1,
    CL_MEM_OBJECT_IMAGE3D = 0x10F2,
    CL_LAYER_API_VERSION = 0x4240,
    CL_LAYER_NAME = 0x4241,
};

static void *next[DISPATCH_SIZE], *ours[DISPATCH_SIZE];

/* Defines our version of the function at `index` of the dispatch table. */
#define WRAP(index, result, name, ...)                                                    \
    enum { name##_index = index };                                                        \
    static result name(__VA_ARGS__);                                                      \
    __attribute__((constructor)) static void add_##name(void) { ours[index] = (void *)name; } \
    static result name(__VA_ARGS__)
#define NEXT(name) ((__typeof__(&name))next[name##_index])
#define NOTE(kind, ...) log_write(&(struct record){kind, 0, WORDS(__VA_ARGS__), NULL, 0})
#define NOTE_CALL(kind, ...) log_write(&(struct record){kind, call_site(), WORDS(__VA_ARGS__), NULL, 0})
#define NOTE_TEXT(kind, site, text, length, ...) \
    log_write(&(struct record){kind, site, WORDS(__VA_ARGS__), text, length})

/* Queries */

enum query {
    PLATFORM_INFO = 1, OF_DEVICE = 3, QUEUE_INFO = 12, PROGRAM_INFO = 32,
    BUILD_INFO = 33, KERNEL_INFO = 39, WORK_GROUP_INFO = 40,
};

static cl_int ask(enum query query, handle object, handle device, cl_uint what, size_t size,
                  void *answer, size_t *needed)
{
    if (query == BUILD_INFO || query == WORK_GROUP_INFO)
        return ((cl_int(*)(handle, handle, cl_uint, size_t, void *, size_t *))next[query])(
            object, device, what, size, answer, needed);
    return ((cl_int(*)(handle, cl_uint, size_t, void *, size_t *))next[query])(
        object, what, size, answer, needed);
}

/* An answer of any length, which the caller frees. `*size` is 0 if there is none. */
static void *ask_all(enum query query, handle object, handle device, cl_uint what, size_t *size)
{
    void *answer = ask(query, object, device, what, 0, NULL, size) ? NULL : calloc(1, *size + 1);
    if (!answer || ask(query, object, device, what, *size, answer, NULL))
        *size = 0;
    return answer;
}

static void note_answer(enum kind kind, uint32_t site, enum query query, handle object,
                        handle device, cl_uint what, const word *words, size_t count)
{
    size_t size;
    void *answer = ask_all(query, object, device, what, &size);
    log_write(&(struct record){kind, site, words, count, answer, size});
    free(answer);
}

static void note_device(handle device)
{
    /* records.py names these. */
    static const cl_uint facts[] = {0x1004, 0x1005, 0x100D, 0x1016, 0x1017, 0x1020, 0x1021,
                                    0x1023, 0x102B, 0x102C, 0x102D, 0x102F, 0x1030};
    static __thread handle last;
    handle platform = NULL;
    if (device == last)
        return;
    last = device;
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        note_answer(DEVICE_INFO, 0, OF_DEVICE, device, NULL, facts[i], WORDS(ADDRESS(device), facts[i]));
    if (!ask(OF_DEVICE, device, NULL, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL))
        note_answer(DEVICE_INFO, 0, PLATFORM_INFO, platform, NULL, CL_PLATFORM_NAME,
                    WORDS(ADDRESS(device), CL_PLATFORM_NAME));
}

/* A call that made no record of its own failed. */
static void note_failure(const char *function, cl_int error)
{
    NOTE_TEXT(FAILED, call_site(), function, strlen(function), 0, -error, 0, 0);
}

/* Calls a function that makes an object. Its last parameter, `status`, may be NULL. */
#define MAKE(name, ...)                                  \
    cl_int own_status = 0;                               \
    status = status ? status : &own_status;              \
    handle made = NEXT(name)(__VA_ARGS__, status);       \
    if (!made) {                                         \
        note_failure(#name, *status);                    \
        return made;                                     \
    }

/* Queues */

static handle note_queue(handle queue, handle device)
{
    cl_flags properties = 0;
    ask(QUEUE_INFO, queue, NULL, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    note_device(device);
    NOTE(QUEUE, ADDRESS(queue), ADDRESS(device), properties);
    return queue;
}

WRAP(9, handle, clCreateCommandQueue, handle context, handle device, cl_flags flags, cl_int *status)
{
    MAKE(clCreateCommandQueue, context, device, flags)
    return note_queue(made, device);
}

WRAP(123, handle, clCreateCommandQueueWithProperties, handle context, handle device,
     const void *properties, cl_int *status)
{
    MAKE(clCreateCommandQueueWithProperties, context, device, properties)
    return note_queue(made, device);
}

/* A function that is fetched by its name is called past every layer. */
WRAP(107, void *, clGetExtensionFunctionAddressForPlatform, handle platform, const char *name)
{
    void *function = NEXT(clGetExtensionFunctionAddressForPlatform)(platform, name);
    if (function)
        NOTE_TEXT(EXTENSION, 0, name, strlen(name), 0);
    return function;
}

/* Programs */

WRAP(26, handle, clCreateProgramWithSource, handle context, cl_uint count, const char **strings,
     sizes lengths, cl_int *status)
{
    MAKE(clCreateProgramWithSource, context, count, strings, lengths)
    for (cl_uint i = 0; i < count; i++) {
        size_t length = lengths && lengths[i] ? lengths[i] : strlen(strings[i]);
        NOTE_TEXT(SOURCE, 0, strings[i], length, ADDRESS(made), i);
    }
    return made;
}

WRAP(27, handle, clCreateProgramWithBinary, handle context, cl_uint count, const handle *devices,
     sizes lengths, const void *binaries, cl_int *statuses, cl_int *status)
{
    MAKE(clCreateProgramWithBinary, context, count, devices, lengths, binaries, statuses)
    NOTE_CALL(BINARY, ADDRESS(made));
    return made;
}

WRAP(138, handle, clCreateProgramWithIL, handle context, const void *il, size_t length, cl_int *status)
{
    MAKE(clCreateProgramWithIL, context, il, length)
    NOTE_CALL(BINARY, ADDRESS(made));
    return made;
}

WRAP(97, handle, clCreateProgramWithBuiltInKernels, handle context, cl_uint count,
     const handle *devices, const char *names, cl_int *status)
{
    MAKE(clCreateProgramWithBuiltInKernels, context, count, devices, names)
    NOTE_CALL(BINARY, ADDRESS(made));
    return made;
}

/* Written before the driver is called, since a compiler may crash. `-I` is relative to the folder. */
static void note_build(handle program, const char *options, int compile_only)
{
    size_t length = options ? strlen(options) : 0;
    char *text = calloc(1, length + 1 + PATH_MAX);
    if (!text)
        return;
    memcpy(text, options ? options : "", length);
    length += 1 + (getcwd(text + length + 1, PATH_MAX) ? strlen(text + length + 1) : 0);
    NOTE_TEXT(BUILD, call_site(), text, length, ADDRESS(program), compile_only);
    free(text);
}

static cl_int note_logs(handle program, cl_uint count, const handle *devices, cl_int status)
{
    size_t size = count * sizeof(handle);
    handle *all = devices || !program ? NULL : ask_all(PROGRAM_INFO, program, NULL, CL_PROGRAM_DEVICES, &size);
    for (size_t i = 0; program && i < size / sizeof(handle); i++) {
        handle device = devices ? devices[i] : all[i];
        note_device(device);
        note_answer(BUILD_LOG, 0, BUILD_INFO, program, device, CL_PROGRAM_BUILD_LOG,
                    WORDS(ADDRESS(program), ADDRESS(device), -status));
    }
    free(all);
    return status;
}

/* The objects of a call that was refused for another cause may not be safe to ask about. */
static cl_int after_build(const char *function, handle program, cl_uint count,
                          const handle *devices, cl_int status)
{
    /* Success; a failure to build, compile or link; and bad options for each. */
    static const cl_int with_log[] = {0, -11, -15, -17, -43, -66, -67};
    for (size_t i = 0; i < sizeof with_log / sizeof *with_log; i++)
        if (status == with_log[i] && program)
            return note_logs(program, count, devices, status);
    note_failure(function, status);
    return status;
}

WRAP(30, cl_int, clBuildProgram, handle program, cl_uint count, const handle *devices,
     const char *options, void *callback, void *data)
{
    note_build(program, options, 0);
    cl_int status = NEXT(clBuildProgram)(program, count, devices, options, callback, data);
    return after_build(__func__, program, count, devices, status);
}

WRAP(98, cl_int, clCompileProgram, handle program, cl_uint count, const handle *devices,
     const char *options, cl_uint header_count, const handle *headers, const char **names,
     void *callback, void *data)
{
    note_build(program, options, 1);
    for (cl_uint i = 0; headers && names && i < header_count && names[i]; i++)
        NOTE_TEXT(HEADER, 0, names[i], strlen(names[i]), ADDRESS(program), ADDRESS(headers[i]));
    cl_int status = NEXT(clCompileProgram)(program, count, devices, options, header_count, headers,
                                           names, callback, data);
    return after_build(__func__, program, count, devices, status);
}

WRAP(99, handle, clLinkProgram, handle context, cl_uint count, const handle *devices,
     const char *options, cl_uint input_count, const handle *inputs, void *callback, void *data,
     cl_int *status)
{
    MAKE(clLinkProgram, context, count, devices, options, input_count, inputs, callback, data)
    for (cl_uint i = 0; i < input_count; i++)
        NOTE_CALL(LINK, ADDRESS(made), i, ADDRESS(inputs[i]));
    after_build(__func__, made, count, devices, *status);
    return made;
}

/* Kernels */

WRAP(34, handle, clCreateKernel, handle program, const char *name, cl_int *status)
{
    cl_int own_status = 0;
    status = status ? status : &own_status;
    handle kernel = NEXT(clCreateKernel)(program, name, status);
    NOTE_TEXT(KERNEL, call_site(), name, name ? strlen(name) : 0, ADDRESS(kernel), ADDRESS(program),
              -*status);
    return kernel;
}

WRAP(35, cl_int, clCreateKernelsInProgram, handle program, cl_uint room, handle *kernels, cl_uint *count)
{
    cl_uint own_count = 0;
    count = count ? count : &own_count;
    cl_int status = NEXT(clCreateKernelsInProgram)(program, room, kernels, count);
    if (status)
        note_failure(__func__, status);
    for (cl_uint i = 0; !status && kernels && i < *count && i < room; i++)
        note_answer(KERNEL, call_site(), KERNEL_INFO, kernels[i], NULL, CL_KERNEL_FUNCTION_NAME,
                    WORDS(ADDRESS(kernels[i]), ADDRESS(program), 0));
    return status;
}

WRAP(137, handle, clCloneKernel, handle kernel, cl_int *status)
{
    MAKE(clCloneKernel, kernel)
    NOTE(CLONE, ADDRESS(made), ADDRESS(kernel));
    return made;
}

WRAP(38, cl_int, clSetKernelArg, handle kernel, cl_uint index, size_t size, const void *value)
{
    enum { LARGEST_SCALAR = 4096, FIRST_MAPPED_ADDRESS = 1 << 16 };
    cl_int status = NEXT(clSetKernelArg)(kernel, index, size, value);
    /* What the driver refused may be a host's array, or no address at all. Only a handle is read. */
    int readable = status ? size == sizeof(handle) && ADDRESS(value) >= FIRST_MAPPED_ADDRESS
                          : value && size <= LARGEST_SCALAR;
    NOTE_TEXT(ARGUMENT, call_site(), value, readable ? size : 0, ADDRESS(kernel), index, size,
              value != NULL, -status);
    return status;
}

WRAP(134, cl_int, clSetKernelArgSVMPointer, handle kernel, cl_uint index, const void *pointer)
{
    cl_int status = NEXT(clSetKernelArgSVMPointer)(kernel, index, pointer);
    NOTE_CALL(SVM_ARGUMENT, ADDRESS(kernel), index, ADDRESS(pointer), -status);
    return status;
}

/* Memory */

WRAP(14, handle, clCreateBuffer, handle context, cl_flags flags, size_t size, void *host, cl_int *status)
{
    MAKE(clCreateBuffer, context, flags, size, host)
    NOTE_CALL(BUFFER, ADDRESS(made), flags, size);
    return made;
}

WRAP(146, handle, clCreateBufferWithProperties, handle context, const cl_flags *properties,
     cl_flags flags, size_t size, void *host, cl_int *status)
{
    MAKE(clCreateBufferWithProperties, context, properties, flags, size, host)
    if (properties && *properties) /* such as memory that another API has filled */
        NOTE_CALL(FOREIGN, ADDRESS(made));
    else
        NOTE_CALL(BUFFER, ADDRESS(made), flags, size);
    return made;
}

WRAP(82, handle, clCreateSubBuffer, handle buffer, cl_flags flags, cl_uint type, sizes region,
     cl_int *status)
{
    MAKE(clCreateSubBuffer, buffer, flags, type, region)
    NOTE_CALL(SUB_BUFFER, ADDRESS(made), ADDRESS(buffer), flags, region[0], region[1]);
    return made;
}

struct image_format {
    cl_uint order, type;
};

struct image_description {
    cl_uint type;
    size_t width, height, depth, layers, row_pitch, slice_pitch;
    cl_uint levels, samples;
    handle memory;
};

static handle note_image(handle image, cl_flags flags, const struct image_format *format,
                         const struct image_description *it)
{
    if (format && it)
        NOTE_CALL(IMAGE, ADDRESS(image), flags, format->order, format->type, it->type, it->width,
                  it->height, it->depth, it->layers, ADDRESS(it->memory));
    else
        NOTE_CALL(FOREIGN, ADDRESS(image));
    return image;
}

WRAP(96, handle, clCreateImage, handle context, cl_flags flags, const struct image_format *format,
     const struct image_description *description, void *host, cl_int *status)
{
    MAKE(clCreateImage, context, flags, format, description, host)
    return note_image(made, flags, format, description);
}

WRAP(147, handle, clCreateImageWithProperties, handle context, const void *properties,
     cl_flags flags, const struct image_format *format, const struct image_description *description,
     void *host, cl_int *status)
{
    MAKE(clCreateImageWithProperties, context, properties, flags, format, description, host)
    return note_image(made, flags, format, description);
}

WRAP(15, handle, clCreateImage2D, handle context, cl_flags flags, const struct image_format *format,
     size_t width, size_t height, size_t pitch, void *host, cl_int *status)
{
    MAKE(clCreateImage2D, context, flags, format, width, height, pitch, host)
    struct image_description it = {.type = CL_MEM_OBJECT_IMAGE2D, .width = width, .height = height};
    return note_image(made, flags, format, &it);
}

WRAP(16, handle, clCreateImage3D, handle context, cl_flags flags, const struct image_format *format,
     size_t width, size_t height, size_t depth, size_t pitch, size_t slice, void *host, cl_int *status)
{
    MAKE(clCreateImage3D, context, flags, format, width, height, depth, pitch, slice, host)
    struct image_description it = {.type = CL_MEM_OBJECT_IMAGE3D, .width = width, .height = height,
                                   .depth = depth};
    return note_image(made, flags, format, &it);
}

#define WRAP_FOREIGN(index, name, parameters, ...) \
    WRAP(index, handle, name, handle context, cl_flags flags, UNPACK parameters, cl_int *status) \
    {                                              \
        MAKE(name, context, flags, __VA_ARGS__)    \
        NOTE_CALL(FOREIGN, ADDRESS(made));         \
        return made;                               \
    }
#define UNPACK(...) __VA_ARGS__

WRAP_FOREIGN(66, clCreateFromGLBuffer, (cl_uint name), name)
WRAP_FOREIGN(67, clCreateFromGLTexture2D, (cl_uint to, cl_int level, cl_uint name), to, level, name)
WRAP_FOREIGN(68, clCreateFromGLTexture3D, (cl_uint to, cl_int level, cl_uint name), to, level, name)
WRAP_FOREIGN(69, clCreateFromGLRenderbuffer, (cl_uint name), name)
WRAP_FOREIGN(108, clCreateFromGLTexture, (cl_uint to, cl_int level, cl_uint name), to, level, name)
WRAP_FOREIGN(124, clCreatePipe, (cl_uint size, cl_uint count, const void *more), size, count, more)

WRAP(22, handle, clCreateSampler, handle context, cl_uint normalized, cl_uint addressing,
     cl_uint filter, cl_int *status)
{
    MAKE(clCreateSampler, context, normalized, addressing, filter)
    NOTE(SAMPLER, ADDRESS(made), normalized, addressing, filter);
    return made;
}

WRAP(133, handle, clCreateSamplerWithProperties, handle context, const cl_flags *properties,
     cl_int *status)
{
    enum { FIRST_PROPERTY = 0x1152, CL_ADDRESS_CLAMP = 0x1132, CL_FILTER_NEAREST = 0x1140 };
    MAKE(clCreateSamplerWithProperties, context, properties)
    word values[] = {1, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST};
    for (const cl_flags *pair = properties; pair && pair[0]; pair += 2)
        if (pair[0] - FIRST_PROPERTY < 3)
            values[pair[0] - FIRST_PROPERTY] = pair[1];
    NOTE(SAMPLER, ADDRESS(made), values[0], values[1], values[2]);
    return made;
}

/* These are written first: once an object is gone, another thread may be given its address. */
WRAP(17, cl_int, clRetainMemObject, handle memory)
{
    NOTE(RETAIN, ADDRESS(memory));
    return NEXT(clRetainMemObject)(memory);
}

WRAP(18, cl_int, clReleaseMemObject, handle memory)
{
    NOTE(RELEASE, ADDRESS(memory));
    return NEXT(clReleaseMemObject)(memory);
}

WRAP(126, void *, clSVMAlloc, handle context, cl_flags flags, size_t size, cl_uint alignment)
{
    void *pointer = NEXT(clSVMAlloc)(context, flags, size, alignment);
    if (pointer)
        NOTE_CALL(SVM_ALLOC, ADDRESS(pointer), flags, size);
    return pointer;
}

WRAP(127, void, clSVMFree, handle context, void *pointer)
{
    NOTE(SVM_FREE, ADDRESS(pointer));
    NEXT(clSVMFree)(context, pointer);
}

/* Events
 *
 * The log numbers them as they are made. A recent one is named by how long ago that was, so that
 * the records of a loop are the same in each round, whatever handles the driver deals out.
 */

enum { EVENTS = 1 << 16, RECENT = 1 << 10, LONGEST_WAIT_LIST = 256 };
#define BY_NUMBER ((word)1 << 63)

static struct event {
    handle handle;
    uint64_t number;
} events[EVENTS];
static uint64_t event_count;

static struct event *entry_of(handle event)
{
    return &events[ADDRESS(event) * 0x9E3779B97F4A7C15 >> 48];
}

static void name_event(handle event, uint64_t number)
{
    log_lock();
    *entry_of(event) = (struct event){number ? event : NULL, number};
    log_unlock();
}

/* Appends a record whose text is a list of events. The lock is held. */
static void append_with_events(struct record *record, cl_uint count, const handle *list)
{
    word names[LONGEST_WAIT_LIST];
    cl_uint kept = !list ? 0 : count > LONGEST_WAIT_LIST ? LONGEST_WAIT_LIST : count;
    for (cl_uint i = 0; i < kept; i++) {
        const struct event *entry = entry_of(list[i]);
        uint64_t age = event_count - entry->number;
        if (entry->handle != list[i] || kept < count)
            names[i] = UNKNOWN;
        else
            names[i] = age < RECENT ? age : entry->number | BY_NUMBER;
    }
    record->text = names, record->length = kept * sizeof(word);
    log_append(record);
}

static void note_wait(cl_uint count, const handle *list)
{
    log_lock();
    append_with_events(&(struct record){.kind = WAIT}, count, list);
    log_unlock();
}

WRAP(41, cl_int, clWaitForEvents, cl_uint count, const handle *list)
{
    cl_int status = NEXT(clWaitForEvents)(count, list);
    if (status)
        note_failure(__func__, status);
    note_wait(count, list);
    return status;
}

WRAP(42, cl_int, clGetEventInfo, handle event, cl_uint what, size_t size, void *answer, size_t *needed)
{
    cl_int status = NEXT(clGetEventInfo)(event, what, size, answer, needed);
    if (!status && what == CL_EVENT_COMMAND_EXECUTION_STATUS && answer && *(cl_int *)answer <= 0)
        note_wait(1, &event); /* the host polled, and now knows that the command has ended */
    return status;
}

/* The host may learn of the command's end through the callback, at a time that is not seen here. */
WRAP(81, cl_int, clSetEventCallback, handle event, cl_int when, void *callback, void *data)
{
    note_wait(1, &event);
    return NEXT(clSetEventCallback)(event, when, callback, data);
}

WRAP(84, handle, clCreateUserEvent, handle context, cl_int *status)
{
    MAKE(clCreateUserEvent, context)
    name_event(made, 0);
    return made;
}

WRAP(47, cl_int, clFinish, handle queue)
{
    NOTE(FINISH, ADDRESS(queue));
    cl_int status = NEXT(clFinish)(queue);
    if (status)
        note_failure(__func__, status);
    return status;
}

/* Commands
 *
 * Each is written before the driver sees it, since the launch that crashes the process is the one
 * that matters most. If it fails, a second record says so.
 */

struct command {
    uint64_t record, event;
    handle *made;
};

#define WAITS cl_uint wait_count, const handle *wait_list, handle *event
#define PASS_WAITS wait_count, wait_list, event
#define BEGIN(kind, blocking, ...) \
    begin(&(struct record){kind, call_site(), \
          WORDS(ADDRESS(queue), (blocking) != 0, event != NULL, __VA_ARGS__), NULL, 0}, PASS_WAITS)
#define END(command, status) end(command, __func__, status, 0, 0)

static struct command begin(struct record *record, WAITS)
{
    log_lock();
    append_with_events(record, wait_count, wait_list);
    struct command command = {log_count(), event ? ++event_count : 0, event};
    log_unlock();
    return command;
}

static cl_int end(struct command command, const char *function, cl_int status, word group_limit,
                  word local_memory)
{
    if (status) {
        uint32_t site = call_site();
        log_lock();
        word back = log_count() + 1 - command.record;
        log_append(&(struct record){FAILED, site, WORDS(back, -status, group_limit, local_memory),
                                    function, strlen(function)});
        log_unlock();
    } else if (command.made) {
        name_event(*command.made, command.event);
    }
    return status;
}

static cl_int end_launch(struct command command, const char *function, cl_int status, handle queue,
                         handle kernel)
{
    enum { CL_OUT_OF_RESOURCES = -5, CL_INVALID_WORK_GROUP_SIZE = -54, CL_INVALID_WORK_ITEM_SIZE = -55 };
    handle device = NULL;
    size_t group_limit = 0;
    uint64_t local_memory = 0;
    if (status == CL_OUT_OF_RESOURCES || status == CL_INVALID_WORK_GROUP_SIZE ||
        status == CL_INVALID_WORK_ITEM_SIZE) {
        ask(QUEUE_INFO, queue, NULL, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
        ask(WORK_GROUP_INFO, kernel, device, CL_KERNEL_WORK_GROUP_SIZE, sizeof group_limit, &group_limit, NULL);
        ask(WORK_GROUP_INFO, kernel, device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_memory, &local_memory, NULL);
    }
    return end(command, function, status, group_limit, local_memory);
}

#define THREE(list) AT(list, 0), AT(list, 1), AT(list, 2)
#define AT(list, i) (list && dimensions <= 3 && i < dimensions ? (word)list[i] : UNKNOWN)

WRAP(59, cl_int, clEnqueueNDRangeKernel, handle queue, handle kernel, cl_uint dimensions,
     sizes offset, sizes global, sizes local, WAITS)
{
    struct command command =
        BEGIN(LAUNCH, 0, ADDRESS(kernel), dimensions, THREE(offset), THREE(global), THREE(local));
    cl_int status = NEXT(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, PASS_WAITS);
    return end_launch(command, __func__, status, queue, kernel);
}

WRAP(60, cl_int, clEnqueueTask, handle queue, handle kernel, WAITS)
{
    struct command command = BEGIN(LAUNCH, 0, ADDRESS(kernel), 1, UNKNOWN, UNKNOWN, UNKNOWN, 1,
                                   UNKNOWN, UNKNOWN, 1, UNKNOWN, UNKNOWN);
    return end_launch(command, __func__, NEXT(clEnqueueTask)(queue, kernel, PASS_WAITS), queue, kernel);
}

/* A command that is one record. `fields` are its words, and the rest are the call's arguments. */
#define WRAP_COMMAND(index, name, parameters, kind, blocking, fields, ...)   \
    WRAP(index, cl_int, name, handle queue, UNPACK parameters, WAITS)        \
    {                                                                        \
        struct command command = BEGIN(kind, blocking, UNPACK fields);       \
        return END(command, NEXT(name)(queue, __VA_ARGS__, PASS_WAITS));     \
    }
/* Each end is a memory object, an SVM address, or 0 for the host. A region has no one size. */
#define BYTES(from, from_offset, to, to_offset, size) \
    (ADDRESS(from), from_offset, ADDRESS(to), to_offset, size)
#define REGION(from, to) BYTES(from, 0, to, 0, UNKNOWN)

WRAP_COMMAND(48, clEnqueueReadBuffer, (handle from, cl_uint wait, size_t at, size_t size, void *to),
             TRANSFER, wait, BYTES(from, at, 0, 0, size), from, wait, at, size, to)
WRAP_COMMAND(49, clEnqueueWriteBuffer, (handle to, cl_uint wait, size_t at, size_t size, void *from),
             TRANSFER, wait, BYTES(0, 0, to, at, size), to, wait, at, size, from)
WRAP_COMMAND(50, clEnqueueCopyBuffer, (handle from, handle to, size_t start, size_t at, size_t size),
             TRANSFER, 0, BYTES(from, start, to, at, size), from, to, start, at, size)
WRAP_COMMAND(102, clEnqueueFillBuffer, (handle to, void *pattern, size_t each, size_t at, size_t size),
             TRANSFER, 0, BYTES(0, 0, to, at, size), to, pattern, each, at, size)
WRAP_COMMAND(86, clEnqueueReadBufferRect, (handle from, cl_uint wait, sizes a, sizes b, sizes region,
             size_t p, size_t q, size_t r, size_t s, void *to),
             TRANSFER, wait, REGION(from, 0), from, wait, a, b, region, p, q, r, s, to)
WRAP_COMMAND(87, clEnqueueWriteBufferRect, (handle to, cl_uint wait, sizes a, sizes b, sizes region,
             size_t p, size_t q, size_t r, size_t s, void *from),
             TRANSFER, wait, REGION(0, to), to, wait, a, b, region, p, q, r, s, from)
WRAP_COMMAND(88, clEnqueueCopyBufferRect, (handle from, handle to, sizes a, sizes b, sizes region,
             size_t p, size_t q, size_t r, size_t s),
             TRANSFER, 0, REGION(from, to), from, to, a, b, region, p, q, r, s)
WRAP_COMMAND(51, clEnqueueReadImage, (handle from, cl_uint wait, sizes at, sizes region, size_t p,
             size_t q, void *to), TRANSFER, wait, REGION(from, 0), from, wait, at, region, p, q, to)
WRAP_COMMAND(52, clEnqueueWriteImage, (handle to, cl_uint wait, sizes at, sizes region, size_t p,
             size_t q, void *from), TRANSFER, wait, REGION(0, to), to, wait, at, region, p, q, from)
WRAP_COMMAND(53, clEnqueueCopyImage, (handle from, handle to, sizes start, sizes at, sizes region),
             TRANSFER, 0, REGION(from, to), from, to, start, at, region)
WRAP_COMMAND(54, clEnqueueCopyImageToBuffer, (handle from, handle to, sizes start, sizes region, size_t at),
             TRANSFER, 0, REGION(from, to), from, to, start, region, at)
WRAP_COMMAND(55, clEnqueueCopyBufferToImage, (handle from, handle to, size_t start, sizes at, sizes region),
             TRANSFER, 0, REGION(from, to), from, to, start, at, region)
WRAP_COMMAND(103, clEnqueueFillImage, (handle to, void *colour, sizes at, sizes region),
             TRANSFER, 0, REGION(0, to), to, colour, at, region)
WRAP_COMMAND(129, clEnqueueSVMMemcpy, (cl_uint wait, void *to, void *from, size_t size),
             TRANSFER, wait, BYTES(from, 0, to, 0, size), wait, to, from, size)
WRAP_COMMAND(130, clEnqueueSVMMemFill, (void *to, void *pattern, size_t each, size_t size),
             TRANSFER, 0, BYTES(0, 0, to, 0, size), to, pattern, each, size)
WRAP_COMMAND(131, clEnqueueSVMMap, (cl_uint wait, cl_flags flags, void *at, size_t size),
             MAP, wait, (ADDRESS(at), flags, 0, size, ADDRESS(at)), wait, flags, at, size)
WRAP_COMMAND(132, clEnqueueSVMUnmap, (void *at), UNMAP, 0, (ADDRESS(at), ADDRESS(at)), at)
WRAP_COMMAND(58, clEnqueueUnmapMemObject, (handle memory, void *at),
             UNMAP, 0, (ADDRESS(memory), ADDRESS(at)), memory, at)
/* These move no data that a kernel sees, but others may wait for them. */
WRAP_COMMAND(72, clEnqueueAcquireGLObjects, (cl_uint count, handle *all), MARKER, 0, (0), count, all)
WRAP_COMMAND(73, clEnqueueReleaseGLObjects, (cl_uint count, handle *all), MARKER, 0, (0), count, all)
WRAP_COMMAND(104, clEnqueueMigrateMemObjects, (cl_uint count, handle *all, cl_flags flags),
             MARKER, 0, (0), count, all, flags)
WRAP_COMMAND(139, clEnqueueSVMMigrateMem, (cl_uint count, void **all, sizes lengths, cl_flags flags),
             MARKER, 0, (0), count, all, lengths, flags)

WRAP(128, cl_int, clEnqueueSVMFree, handle queue, cl_uint count, void **all, void *callback, void *data, WAITS)
{
    for (cl_uint i = 0; all && i < count; i++)
        NOTE(SVM_FREE, ADDRESS(all[i]));
    struct command command = BEGIN(MARKER, 0, 0);
    return END(command, NEXT(clEnqueueSVMFree)(queue, count, all, callback, data, PASS_WAITS));
}

/* A function of the host's, which may write each of the buffers. */
WRAP(61, cl_int, clEnqueueNativeKernel, handle queue, void *function, void *arguments, size_t size,
     cl_uint count, const handle *buffers, void *places, WAITS)
{
    for (cl_uint i = 0; buffers && i < count; i++)
        NOTE(FOREIGN, ADDRESS(buffers[i]));
    struct command command = BEGIN(MARKER, 0, 0);
    return END(command, NEXT(clEnqueueNativeKernel)(queue, function, arguments, size, count, buffers,
                                                    places, PASS_WAITS));
}

/* A map is written afterwards, when its address is known. */
WRAP(56, void *, clEnqueueMapBuffer, handle queue, handle buffer, cl_uint wait, cl_flags flags,
     size_t at, size_t size, WAITS, cl_int *status)
{
    MAKE(clEnqueueMapBuffer, queue, buffer, wait, flags, at, size, PASS_WAITS)
    END(BEGIN(MAP, wait, ADDRESS(buffer), flags, at, size, ADDRESS(made)), 0);
    return made;
}

WRAP(57, void *, clEnqueueMapImage, handle queue, handle image, cl_uint wait, cl_flags flags,
     sizes at, sizes region, size_t *row_pitch, size_t *slice_pitch, WAITS, cl_int *status)
{
    MAKE(clEnqueueMapImage, queue, image, wait, flags, at, region, row_pitch, slice_pitch, PASS_WAITS)
    END(BEGIN(MAP, wait, ADDRESS(image), flags, 0, UNKNOWN, ADDRESS(made)), 0);
    return made;
}

WRAP(105, cl_int, clEnqueueMarkerWithWaitList, handle queue, WAITS)
{
    struct command command = BEGIN(MARKER, 0, 0);
    return END(command, NEXT(clEnqueueMarkerWithWaitList)(queue, PASS_WAITS));
}

WRAP(106, cl_int, clEnqueueBarrierWithWaitList, handle queue, WAITS)
{
    struct command command = BEGIN(BARRIER, 0, 0);
    return END(command, NEXT(clEnqueueBarrierWithWaitList)(queue, PASS_WAITS));
}

WRAP(62, cl_int, clEnqueueMarker, handle queue, handle *event)
{
    const handle *wait_list = NULL;
    cl_uint wait_count = 0;
    struct command command = BEGIN(MARKER, 0, 0);
    return END(command, NEXT(clEnqueueMarker)(queue, event));
}

WRAP(63, cl_int, clEnqueueWaitForEvents, handle queue, cl_uint wait_count, const handle *wait_list)
{
    handle *event = NULL;
    struct command command = BEGIN(BARRIER, 0, 0);
    return END(command, NEXT(clEnqueueWaitForEvents)(queue, wait_count, wait_list));
}

WRAP(64, cl_int, clEnqueueBarrier, handle queue)
{
    handle *event = NULL, *wait_list = NULL;
    cl_uint wait_count = 0;
    struct command command = BEGIN(BARRIER, 0, 0);
    return END(command, NEXT(clEnqueueBarrier)(queue));
}

/* What the pyopencl hook uses. Where no loader took the layer, it writes every record itself. */

EXPORT int clcheck_layer_active;

EXPORT void clcheck_write(uint32_t kind, uint32_t site, const word *words, uint32_t count,
                          const void *text, uint32_t length)
{
    log_write(&(struct record){kind, site, words, count, text, length});
}

/* What the loader calls */

EXPORT cl_int clGetLayerInfo(cl_uint what, size_t room, void *answer, size_t *needed)
{
    static const cl_uint version = 100;
    static const char name[] = "clcheck recorder";
    size_t size = what == CL_LAYER_NAME ? sizeof name : sizeof version;
    if ((what != CL_LAYER_NAME && what != CL_LAYER_API_VERSION) || (answer && room < size))
        return CL_INVALID_VALUE;
    if (answer)
        memcpy(answer, what == CL_LAYER_NAME ? (const void *)name : &version, size);
    if (needed)
        *needed = size;
    return 0;
}

/* A process may hold two loaders, such as the system's and pyopencl's. Either passes a call on to
 * the driver of its first argument, so the first one's table serves both. */
EXPORT cl_int clInitLayer(cl_uint count, void *const *target, cl_uint *our_count, void *const **table)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!target || !our_count || !table)
        return CL_INVALID_VALUE;
    *our_count = count < DISPATCH_SIZE ? count : DISPATCH_SIZE;
    *table = ours;
    pthread_mutex_lock(&lock);
    for (cl_uint i = 0; i < *our_count; i++)
        next[i] = next[i] ? next[i] : target[i];
    clcheck_layer_active = clcheck_layer_active || log_start();
    pthread_mutex_unlock(&lock);
    return clcheck_layer_active ? 0 : CL_INVALID_VALUE;
}

/* ocl-icd 2.3.5 silently rejects a layer that lacks these two. */
EXPORT cl_int clInitLayerWithProperties(cl_uint count, void *const *target, cl_uint *our_count,
                                        void *const **table, const void *properties)
{
    (void)properties;
    return clInitLayer(count, target, our_count, table);
}

EXPORT cl_int clDeinitLayer(void) { return 0; }
