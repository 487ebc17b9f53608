#include "object/site.h"

#include "base/fd.h"
#include "object/script.h"

struct pl_probe *pl_probe_new(const char *script_path, const char *function)
{
	struct pl_probe *probe = g_new(struct pl_probe, 1);

	*probe = (struct pl_probe){ .script_path = script_path,
				    .function = function,
				    .section = "",
				    .sites = g_ptr_array_new_with_free_func((GDestroyNotify)pl_site_free) };
	return probe;
}

void pl_probe_free(struct pl_probe *probe)
{
	g_ptr_array_unref(probe->sites);
	g_free(probe->kind);
	g_free(probe);
}

struct pl_site *pl_site_add(struct pl_probe *probe, const char *format, ...)
{
	struct pl_site *site = g_new0(struct pl_site, 1);
	va_list arguments;

	va_start(arguments, format);
	site->name = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	site->probe = probe;
	site->program_fd = -1;
	site->fds = g_array_new(FALSE, FALSE, sizeof(int));
	g_array_set_clear_func(site->fds, (GDestroyNotify)pl_close);
	g_ptr_array_add(probe->sites, site);
	return site;
}

void pl_site_keep(struct pl_site *site, int fd)
{
	g_array_append_val(site->fds, fd);
}

void pl_site_free(struct pl_site *site)
{
	g_array_unref(site->fds);
	pl_close(&site->program_fd);
	if (site->free_data)
		site->free_data(site->data);
	g_free(site->name);
	g_free(site->syscall);
	g_free(site->hit_name);
	g_free(site->hit_format);
	g_free(site);
}

const char *pl_probe_section_target(const struct pl_probe *probe, const char *kind)
{
	if (probe->kind || !g_str_has_prefix(probe->section, kind))
		return NULL;

	const char *rest = probe->section + strlen(kind);

	return *rest == '/' ? rest + 1 : *rest ? NULL : rest;
}

bool pl_probe_is(const struct pl_probe *probe, const char *kind)
{
	return !g_strcmp0(probe->kind, kind);
}

void pl_site_pass_arguments(struct pl_asm *code, s16 slot)
{
	pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_address(code, BPF_REG_2, PL_FP, slot);
}
