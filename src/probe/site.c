#include "probe/site.h"

static void free_site(void *data)
{
	struct pl_site *site = data;

	if (site->free_data)
		site->free_data(site->data);
	g_clear_pointer(&site->call.functions, g_array_unref);
	g_clear_pointer(&site->function_names, g_hash_table_unref);
	g_clear_pointer(&site->traps, g_hash_table_unref);
	g_clear_pointer(&site->plans, g_array_unref);
	g_free(site->name);
	g_free(site->tracepoint);
	g_free(site->syscall.name);
	g_free(site->hit.name);
	g_free(site->hit.format);
	g_free(site);
}

struct pl_site *pl_site_add(struct pl_probe *probe, const struct pl_attach_method *method, const char *format, ...)
{
	struct pl_site *site = g_new0(struct pl_site, 1);
	va_list arguments;

	va_start(arguments, format);
	site->name = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	site->probe = probe;
	site->method = method;
	/* The probe belongs to a lower layer, which cannot know how to free a site. */
	g_ptr_array_set_free_func(probe->sites, free_site);
	g_ptr_array_add(probe->sites, site);
	return site;
}

void pl_site_pass_arguments(struct pl_asm *code, s16 slot)
{
	pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_address(code, BPF_REG_2, PL_FP, slot);
}
