/*
 * Loading the library reads its relocations once, and the start of the Go runtime runs the set-up of every
 * package, whether the configuration uses it or not. All those pages would stay in the agent's resident set.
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
            madvise((void *)first, end - first, MADV_DONTNEED);
        }
    }
    return 1;
}

SLUICE_PRIVATE void sluice_release_pages(void)
{
    static int released;
    if (!released) {
        released = 1;
        dl_iterate_phdr(release_if_own, NULL);
    }
}
