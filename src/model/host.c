#include "model/host.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/kernel_files.h"

/* The value on the first line that starts with @label, or NULL. */
static char *read_labelled(const char *path, const char *label)
{
	FILE *file = pl_kernel_file_stream(path);
	char *value = NULL;
	char line[256];

	while (file && !value && fgets(line, sizeof(line), file))
		if (g_str_has_prefix(line, label))
			value = g_strstrip(g_strdup(line + strlen(label) + strspn(line + strlen(label), " \t:")));
	if (file)
		fclose(file);
	return value;
}

static char **read_command_line(void)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	size_t size = 0;
	g_autofree char *text = pl_kernel_file_read("/proc/self/cmdline", &size);

	for (size_t at = 0; at < size; at += strlen(text + at) + 1)
		g_strv_builder_add(words, text + at);
	return g_strv_builder_end(words);
}

static u64 wall_clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * PL_SECOND + now.tv_nsec;
}

void pl_host_describe(struct pl_host *host)
{
	struct utsname system;
	struct stat pid_namespace = {};

	uname(&system);
	pl_kernel_file_stat("/proc/self/ns/pid", &pid_namespace);
	pl_host_clear(host);
	*host = (struct pl_host){
		.name = g_strdup(system.nodename),
		.release = g_strdup(system.release),
		.arch = g_strdup(system.machine),
		.cpu_description = read_labelled("/proc/cpuinfo", "model name"),
		.recorder_version = g_strdup("probelet " PL_VERSION),
		.boot_id = read_labelled("/proc/sys/kernel/random/boot_id", ""),
		.command_line = read_command_line(),
		.is_live = true,
		.cpus_available = sysconf(_SC_NPROCESSORS_CONF),
		.cpus_online = sysconf(_SC_NPROCESSORS_ONLN),
		.memory_kib = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 1024,
		.pid_namespace = pid_namespace.st_ino,
		.has_clock = true,
		.clock_id = CLOCK_MONOTONIC,
	};
	host->clock_time = pl_clock_now();
	host->wall_time = wall_clock_now();
}

void pl_host_clear(struct pl_host *host)
{
	g_free(host->name);
	g_free(host->release);
	g_free(host->arch);
	g_free(host->cpu_description);
	g_free(host->cpu_id);
	g_free(host->recorder_version);
	g_free(host->boot_id);
	g_strfreev(host->command_line);
	*host = (struct pl_host){};
}

bool pl_host_check_clock(const struct pl_host *host, GError **error)
{
	if (host->has_clock)
		return true;
	return pl_fail(error, PL_ERROR_DATA,
		       "--tod needs the wall-clock time, which this recording lacks; "
		       "record with probelet, or with 'perf record -k mono'");
}
