/* Daemon On forks, which a Go runtime inside the host cannot survive. */
#include <stdio.h>
#include <unistd.h>

#include "host.h"

static pid_t loaded_in;

__attribute__((constructor)) static void remember_process(void) { loaded_in = getpid(); }

SLUICE_PRIVATE int sluice_forked(void) { return getpid() != loaded_in; }

SLUICE_PRIVATE int sluice_refuse_fork(struct sluice_plugin *plugin, const char *log_source)
{
    const char *message = "[%s] cannot run with Daemon On, because a Go plugin does not survive the fork; "
                          "set Daemon Off and let the service manager put Fluent Bit in the background";
    const int error_level = 1;

    if (!sluice_forked()) {
        return 0;
    }
    /* A daemon has closed its standard error, so only the host's Log_File can show this. */
    if (plugin->api->log_print) {
        plugin->api->log_print(error_level, NULL, 0, message, log_source);
    } else {
        fprintf(stderr, message, log_source);
    }
    return 1;
}
