#define _GNU_SOURCE
#define _FILE_OFFSET_BITS 64
#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    WINDOW = 1 << 18,  /* how much of the file is mapped at a time */
    HISTORY = 1 << 16, /* the longest loop, in records, that is counted instead of written out */
};

struct head {
    uint32_t size; /* of the whole record; written last, so a record is there whole or not at all */
    uint16_t kind, count;
    uint32_t site, length;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char folder[PATH_MAX], name[64], parent[64];
static char *window;
static uint64_t window_start, window_size, position, forked_at;
static int broken;

/* A record that equals the one `period` before it only raises the count of a REPEAT record. */
static uint64_t count, context, period, *repeats, hashes[HISTORY];
static uint64_t by_context[HISTORY], by_hash[HISTORY]; /* the latest such record's number, plus 1 */

void log_lock(void) { pthread_mutex_lock(&lock); }
void log_unlock(void) { pthread_mutex_unlock(&lock); }
uint64_t log_count(void) { return count; }

/* The file is opened anew each time, since an application may close descriptors that it does not
 * know. Its blocks are allocated at once: on a full disk, a write to a hole would raise SIGBUS. */
static int move_window(size_t needed)
{
    char path[sizeof folder + sizeof name];
    uint64_t start = position - position % sysconf(_SC_PAGESIZE), size = needed + WINDOW;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && start + size > limit.rlim_cur)
        return 0; /* which would raise SIGXFSZ */
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600), error;
    if (file < 0)
        return 0;
    do
        error = posix_fallocate(file, start, size);
    while (error == EINTR);
    char *moved = error ? MAP_FAILED : mmap(0, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, start);
    close(file);
    if (moved == MAP_FAILED)
        return 0;
    if (window)
        munmap(window, window_size);
    window = moved, window_start = start, window_size = size;
    return 1;
}

/* Returns the record's words in the file, or NULL if it could not be written. */
static word *put(const struct record *record)
{
    uint64_t words = record->count * sizeof(word);
    uint64_t size = sizeof(struct head) + words + (record->length + 7) / 8 * 8;
    /* Room is kept for one more head, to say that the rest was lost. */
    if (!broken && position + size + sizeof(struct head) > window_start + window_size) {
        int saved = errno;
        broken = size > UINT32_MAX || !move_window(size);
        errno = saved;
        if (broken && window)
            *(struct head *)(window + position - window_start) = (struct head){16, LOST, 0, 0, 0};
    }
    if (broken)
        return NULL;
    struct head *head = (struct head *)(window + position - window_start);
    *head = (struct head){0, record->kind, record->count, record->site, record->length};
    if (words)
        memcpy(head + 1, record->words, words);
    if (record->length)
        memcpy((char *)(head + 1) + words, record->text, record->length);
    __atomic_store_n(&head->size, size, __ATOMIC_RELEASE);
    position += size;
    return (word *)(head + 1);
}

static void begin_file(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now); /* a process keeps its id through `exec` */
    snprintf(name, sizeof name, "%019llu-%d.log", now.tv_sec * 1000000000ULL + now.tv_nsec, getpid());
    put(&(struct record){PROCESS, 0, WORDS(getpid(), forked_at), parent, strlen(parent)});
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15;
    return hash ^ hash >> 29;
}

static uint64_t hash_of(const struct record *record)
{
    uint64_t hash = mix(mix(mix(1, record->kind), record->site), record->length);
    for (size_t i = 0; i < record->count; i++)
        hash = mix(hash, record->words[i]);
    for (size_t done = 0; done < record->length; done += 8) {
        uint64_t part = 0;
        size_t left = record->length - done;
        memcpy(&part, (const char *)record->text + done, left < 8 ? left : 8);
        hash = mix(hash, part);
    }
    return hash;
}

/* How far back a candidate is, if it is the same record; otherwise 0. */
static uint64_t distance_to(uint64_t candidate, uint64_t hash)
{
    uint64_t distance = count + 1 - candidate;
    return candidate && distance < HISTORY && hashes[(candidate - 1) % HISTORY] == hash ? distance : 0;
}

void log_append(const struct record *record)
{
    if (!*name)
        begin_file();
    uint64_t hash = hash_of(record);
    /* Of the last 16 records. It finds the period of a loop in which each record occurs twice. */
    context = (context << 4) + hash;
    uint64_t *same_context = &by_context[mix(0, context) % HISTORY], *same = &by_hash[hash % HISTORY];
    if (repeats && hashes[(count - period) % HISTORY] == hash) {
        ++*repeats;
    } else if ((period = distance_to(*same_context, hash)) || (period = distance_to(*same, hash))) {
        word *words = put(&(struct record){REPEAT, 0, WORDS(period, 1), NULL, 0});
        repeats = words ? words + 1 : NULL;
    } else {
        put(record);
        repeats = NULL;
    }
    hashes[count++ % HISTORY] = hash;
    *same_context = *same = count;
}

void log_write(const struct record *record)
{
    log_lock();
    log_append(record);
    log_unlock();
}

static void before_fork(void)
{
    log_lock();
    repeats = NULL; /* so that the records up to here no longer change */
}

/* The child gets a file of its own, which says how much of its parent's came before. */
static void in_child(void)
{
    if (window) {
        munmap(window, window_size);
        strcpy(parent, name);
        forked_at = position;
    }
    window = NULL;
    *name = window_start = window_size = position = 0;
    log_unlock();
}

int log_start(void)
{
    const char *given = getenv("CLCHECK_RECORD_FOLDER");
    if (!given || strlen(given) >= sizeof folder)
        return 0;
    strcpy(folder, given);
    pthread_atfork(before_fork, log_unlock, in_child);
    log_lock();
    begin_file(); /* even an empty log tells that the layer was loaded */
    log_unlock();
    return 1;
}
