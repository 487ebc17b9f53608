#include "probe/user/semaphore.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/kernel_files.h"
#include "symbols/dynamic.h"

/* In the environment's list. */
struct stray {
	dev_t device;
	ino_t inode;
	u64 copy, real; /* distances from the program's entry point */
};

/* The address at which an earlier writable segment maps the file offset of @address, or 0. */
static u64 stray_copy(const struct pl_binary *binary, u64 address)
{
	u64 page = getpagesize(), offset = 0;
	GElf_Phdr segment;

	pl_binary_offset_of(binary, address, &offset);
	for (int i = 0; gelf_getphdr(pl_binary_elf(binary), i, &segment); i++) {
		u64 copy = segment.p_vaddr - segment.p_offset + offset;
		u64 end = PL_ROUND_UP(segment.p_offset + segment.p_filesz, page);

		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W && offset >= segment.p_offset && offset < end)
			return copy == address ? 0 : copy;
	}
	return 0;
}

/* The first of the file's code to run. */
static u64 start_of(const struct pl_binary *binary)
{
	GElf_Ehdr header = { 0 };

	gelf_getehdr(pl_binary_elf(binary), &header);
	return pl_binary_is_program(binary) ? header.e_entry : pl_dynamic_value(binary, DT_INIT);
}

static void fetch(const struct pl_site *site, struct pl_asm *code, const struct pl_fetch_context *context)
{
	pl_asm_mov(code, BPF_REG_1, BPF_REG_6);
	pl_asm_call(code, context->routines->check_semaphore);
}

static void remember(const struct pl_user_probe *user, u64 copy, u64 real)
{
	struct stat file = { 0 };

	fstat(pl_binary_fd(user->binary), &file);

	struct stray stray = { file.st_dev, file.st_ino, copy, real };

	if (!user->env->stray_semaphores)
		user->env->stray_semaphores = g_array_new(false, false, sizeof(stray));
	g_array_append_val(user->env->stray_semaphores, stray);
}

bool pl_semaphore_watch(struct pl_user_probe *user, u64 address, GError **error)
{
	u64 copy = stray_copy(user->binary, address), start = start_of(user->binary);

	if (!copy)
		return true;
	if (!start) {
		pl_note(user->env->notes,
			"in a process that loads %s during the run, the kernel cannot raise the semaphores; attach with -p afterwards",
			pl_binary_path(user->binary));
		return true;
	}

	struct pl_site *site = pl_user_site_add(user, "usdt", "semaphore");

	site->fetch = fetch;
	site->runs_only_fetch = true;
	if (user->env->command && pl_binary_is_program(user->binary))
		remember(user, copy - start, address - start);
	return pl_user_site_add_instruction(site, start, 0, (copy - start) << 32 | (u32)(address - start), NULL, error);
}

static u64 entry_point(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/auxv", pid);
	size_t size = 0;
	g_autofree Elf64_auxv_t *entries = (void *)pl_kernel_file_read(path, &size);

	for (size_t i = 0; i < size / sizeof(*entries); i++)
		if (entries[i].a_type == AT_ENTRY)
			return entries[i].a_un.a_val;
	return 0;
}

/* What fails here is counted by the hidden probe. */
void pl_semaphores_raise(pid_t pid, void *semaphores)
{
	const GArray *strays = semaphores;
	g_autofree char *program_path = g_strdup_printf("/proc/%d/exe", pid);
	g_autofree char *memory_path = g_strdup_printf("/proc/%d/mem", pid);
	pl_autofd int memory = pl_kernel_file_open(memory_path, O_RDWR);
	u64 entry = entry_point(pid);
	struct stat program;

	if (!entry || pl_kernel_file_stat(program_path, &program))
		return;
	for (guint i = 0; i < strays->len; i++) {
		const struct stray *stray = &g_array_index(strays, struct stray, i);
		u16 value;

		if (stray->device != program.st_dev || stray->inode != program.st_ino)
			continue;
		if (pread(memory, &value, sizeof(value), (off_t)(entry + stray->copy)) != sizeof(value) ||
		    pwrite(memory, &value, sizeof(value), (off_t)(entry + stray->real)) != sizeof(value))
			return;
	}
}
