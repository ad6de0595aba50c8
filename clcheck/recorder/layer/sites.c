/* Where the application called from, as return addresses that debug information turns into lines.
 *
 * Unwinding a stack takes microseconds. So it is done once, and the stack slots that held the
 * return addresses are remembered; a later call only checks that they still hold the same.
 */
#define _GNU_SOURCE
#include "log.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

enum { FRAMES = 16, BUCKETS = 1 << 10, LONGEST_CHAIN = 128, LARGEST_SEARCH = 1 << 14 };

struct site {
    struct site *next;
    const uintptr_t *top; /* of the stack, when the call was made */
    uint32_t number, depth;
    uintptr_t addresses[FRAMES];
    const uintptr_t *slots[FRAMES];
};

static struct site *buckets[BUCKETS];
static uint32_t sites;

/* The pyopencl hook numbers the Python line of each call, and leaves that number here. */
static __thread uint32_t python_site;

EXPORT uint32_t *clcheck_python_site(void) { return &python_site; }

struct walk {
    struct site *site;
    const uintptr_t *below; /* the end of the frame before */
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    struct site *site = walk->site;
    uintptr_t address = _Unwind_GetIP(context);
    const uintptr_t *end = (const uintptr_t *)_Unwind_GetCFA(context), *slot = end - 1;
    if (end <= site->top)
        return site->depth ? _URC_END_OF_STACK : _URC_NO_REASON; /* a frame of the unwinder */
    /* x86 keeps the return address at the end of a frame; other processors keep it further down. */
    while (slot >= walk->below && end - slot < LARGEST_SEARCH && *slot != address)
        slot--;
    if (!address || slot < walk->below || *slot != address)
        return _URC_END_OF_STACK;
    site->addresses[site->depth] = address;
    site->slots[site->depth++] = slot;
    walk->below = end;
    return site->depth == FRAMES ? _URC_END_OF_STACK : _URC_NO_REASON;
}

struct description {
    const struct site *site;
    word words[FRAMES + 1]; /* the site's number, and each frame's address within its file */
    const char *files[FRAMES];
};

static int find_frames_in(struct dl_phdr_info *module, size_t size, void *argument)
{
    struct description *found = argument;
    (void)size;
    for (uint32_t frame = 0; frame < found->site->depth; frame++) {
        uintptr_t address = found->site->addresses[frame] - module->dlpi_addr;
        for (int i = 0; i < module->dlpi_phnum; i++) {
            const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
            if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz) {
                found->words[frame + 1] = address;
                found->files[frame] = *module->dlpi_name ? module->dlpi_name : "/proc/self/exe";
            }
        }
    }
    return 0;
}

static void describe(const struct site *site)
{
    struct description found = {site, {site->number}, {0}};
    dl_iterate_phdr(find_frames_in, &found);
    char *text = malloc(FRAMES * PATH_MAX), *end = text;
    for (uint32_t frame = 0; text && frame < site->depth; frame++) {
        if (!found.files[frame] || !realpath(found.files[frame], end))
            *end = 0;
        end += strlen(end) + 1;
    }
    log_write(&(struct record){SITE, 0, found.words, site->depth + 1, text, end - text});
    free(text);
}

static int still_holds(const struct site *site)
{
    /* From the innermost out: only a frame that matches proves that the next one is there. */
    for (uint32_t frame = 0; frame < site->depth; frame++)
        if (*site->slots[frame] != site->addresses[frame])
            return 0;
    return 1;
}

__attribute__((noinline)) uint32_t call_site(void)
{
    if (python_site)
        return python_site;
    const uintptr_t *top = __builtin_frame_address(0);
    uintptr_t key = (uintptr_t)top / 16 ^ (uintptr_t)__builtin_return_address(0);
    /* Sites are only ever added, at the front, so a chain is read with no lock. */
    struct site **bucket = &buckets[key % BUCKETS], *site = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    for (int tried = 0; site && tried < LONGEST_CHAIN; site = site->next, tried++)
        if (site->top == top && still_holds(site))
            return site->number;

    int saved = errno;
    if (!(site = calloc(1, sizeof *site)))
        return 0;
    site->top = top;
    _Unwind_Backtrace(add_frame, &(struct walk){site, top});
    site->number = __atomic_add_fetch(&sites, 1, __ATOMIC_RELAXED);
    describe(site);
    log_lock();
    site->next = *bucket;
    __atomic_store_n(bucket, site, __ATOMIC_RELEASE);
    log_unlock();
    errno = saved;
    return site->number;
}
