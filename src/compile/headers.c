#include "compile/headers.h"

#include <sys/mman.h>

#include "arch/arch.h"
#include "base/embedded.h"
#include "base/fd.h"

#define COMPAT_DIRECTORY PL_HEADER_DIRECTORY "/compat"
/* Searched after PL_HEADER_DIRECTORY, whose bpf/ headers include these and add to them. */
#define LIBBPF_DIRECTORY PL_HEADER_DIRECTORY "/libbpf"
#define UAPI_DIRECTORY PL_VIRTUAL_ROOT "/system"

int pl_memory_file(const char *text, GError **error)
{
	pl_autofd int fd = memfd_create("probelet", MFD_CLOEXEC);
	ssize_t size = (ssize_t)strlen(text);

	if (fd < 0 || write(fd, text, size) != size) {
		if (errno == EMFILE)
			pl_fail(error, PL_ERROR_SYSTEM, "too many open files to compile a script; raise 'ulimit -n'");
		else
			pl_fail_errno(error, errno, "cannot make a file in memory for the compiler");
		return -1;
	}
	return g_steal_fd(&fd);
}

static void close_file(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

bool pl_headers_put(struct pl_headers *headers, const char *path, const char *text, GError **error)
{
	int fd = pl_memory_file(text, error);

	if (fd >= 0)
		g_hash_table_insert(headers->files, g_strdup(path), GINT_TO_POINTER(fd));
	return fd >= 0;
}

struct pl_headers *pl_headers_new(GError **error)
{
	g_autoptr(pl_headers) headers = g_new(struct pl_headers, 1);

	headers->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, close_file);
	headers->overlay = -1;
	for (const struct pl_embedded *file = pl_embedded_files; file->name; file++) {
		g_autofree char *path = g_build_filename(PL_VIRTUAL_ROOT, file->name, NULL);

		if (g_str_has_prefix(path, PL_HEADER_DIRECTORY "/") &&
		    !pl_headers_put(headers, path, file->data, error))
			return NULL;
	}
	return g_steal_pointer(&headers);
}

void pl_headers_free(struct pl_headers *headers)
{
	g_hash_table_unref(headers->files);
	pl_close(&headers->overlay);
	g_free(headers);
}

static void map_file(GString *overlay, const char *directory, const char *name, int fd)
{
	g_string_append_printf(overlay, "{type: file, name: '%s%s', external-contents: '/proc/self/fd/%d'},\n",
			       directory, name, fd);
}

bool pl_headers_expose(struct pl_headers *headers, GPtrArray *arguments, GArray *descriptors, GError **error)
{
	g_autoptr(GString) overlay = g_string_new("{version: 0, use-external-names: false, roots: [\n");
	GHashTableIter files;
	void *path, *value;

	/* A kernel's source tree has user space's headers under uapi/, and perf's scripts name them so. */
	for (g_hash_table_iter_init(&files, headers->files); g_hash_table_iter_next(&files, &path, &value);) {
		int fd = GPOINTER_TO_INT(value);

		g_array_append_val(descriptors, fd);
		map_file(overlay, "", path, fd);
		if (g_str_has_prefix(path, COMPAT_DIRECTORY "/linux/") ||
		    g_str_has_prefix(path, COMPAT_DIRECTORY "/asm/"))
			map_file(overlay, PL_HEADER_DIRECTORY "/kernel/uapi", (char *)path + strlen(COMPAT_DIRECTORY),
				 fd);
	}
	g_string_append(overlay, "{type: directory-remap, name: '" UAPI_DIRECTORY "/uapi', use-external-name: true, "
				 "external-contents: '/usr/include'}]}\n");
	pl_close(&headers->overlay);
	headers->overlay = pl_memory_file(overlay->str, error);
	if (headers->overlay < 0)
		return false;
	g_array_append_val(descriptors, headers->overlay);

	static const char *const search[] = {
		"-isystem" PL_HEADER_DIRECTORY,		  "-isystem" LIBBPF_DIRECTORY, "-isystem" COMPAT_DIRECTORY,
		"-isystem" PL_HEADER_DIRECTORY "/kernel", "-idirafter" UAPI_DIRECTORY,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(search); i++)
		g_ptr_array_add(arguments, g_strdup(search[i]));
	g_ptr_array_add(arguments, g_strconcat("-idirafter/usr/include/", pl_machine.multiarch, NULL));
	g_ptr_array_add(arguments, g_strdup("-ivfsoverlay"));
	g_ptr_array_add(arguments, g_strdup_printf("/proc/self/fd/%d", headers->overlay));
	return true;
}
