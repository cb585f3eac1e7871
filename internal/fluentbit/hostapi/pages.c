/*
 * Loading the library reads its relocations once, and the start of the Go runtime runs the set-up of every
 * package, whether the configuration uses it or not. Reading the configuration runs much code once, too.
 * All those pages would stay in the agent's resident set.
 */
#define _GNU_SOURCE
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host.h"

static int contains(const struct dl_phdr_info *library, ElfW(Addr) address)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && address - (library->dlpi_addr + segment->p_vaddr) < segment->p_memsz) {
            return 1;
        }
    }
    return 0;
}

/*
 * The kernel may cache a file in folios of 2 MB, which it maps and keeps active whole if one byte is used.
 * It splits a folio of which a part is said to be cold, and the pages stay in its cache.
 */
static void release(ElfW(Addr) first, ElfW(Addr) end, ElfW(Addr) page)
{
    const ElfW(Addr) step = 16 * page;

    for (ElfW(Addr) at = first; at < end; at += step) {
        madvise((void *)at, page, MADV_COLD);
    }
    madvise((void *)first, end - first, MADV_DONTNEED);
}

static int release_if_own(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    if (!contains(library, (ElfW(Addr))release_if_own)) {
        return 0;
    }
    ElfW(Addr) page = (ElfW(Addr))sysconf(_SC_PAGESIZE);
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        ElfW(Addr) start = library->dlpi_addr + segment->p_vaddr;
        ElfW(Addr) first = (start + page - 1) / page * page, end = (start + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && first < end) {
            release(first, end, page);
        }
    }
    return 1;
}

SLUICE_PRIVATE void sluice_release_pages(void) { dl_iterate_phdr(release_if_own, NULL); }
