#include "probe/user/kernel_return.h"

#include "probe/user/targets.h"
#include "symbols/traits.h"

#define USES_RETURN_ADDRESS \
	"^_*(dl(m?open|v?sym|_iterate_phdr)|(sig)?setjmp|vfork|clone3?|(get|set|swap)context|backtrace|mcount|fentry__|Unwind_.*)$"
/* These never wait for a cancellation, throw, or run the program's code. */
#define ONLY_COMPUTES "^(malloc|calloc|realloc|free|aligned_alloc|memalign|posix_memalign|_Zd[la]Pv.*)$"
/* The C library's functions that run the program's code: through a pointer, or in a signal's handler. */
#define CALLS_BACK                                                                                               \
	"^_*(qsort(_r)?|[blt]search|[lt]find|twalk(_r)?|tdelete|tdestroy|n?ftw(64)?|fts_.*|scandir.*|glob(64)?|" \
	"pthread_(once|exit|kill)|call_once|thrd_exit|dlclose|fork|raise|kill|sigsuspend|pause|syscall|"         \
	"(quick_)?exit|cxa_finalize|argp_.*|obstack_.*|.*longjmp.*|libc_start_main)$"

#define BREAKS_IN_C_LIBRARY (PL_TRAIT_CANCELS | PL_TRAIT_SWITCHES_STACKS)
#define BREAKS_ANYWHERE (BREAKS_IN_C_LIBRARY | PL_TRAIT_UNWINDS)

static bool is_among(const char *pattern, const char *name)
{
	return name && g_regex_match_simple(pattern, name, G_REGEX_RAW, 0);
}

bool pl_uses_return_address(const char *name)
{
	return is_among(USES_RETURN_ADDRESS, name);
}

/* The probed file with the libraries that it needs. */
static const struct pl_program_files *own_files(const struct pl_user_probe *user)
{
	g_autofree char *key = g_strdup_printf("files of %d", pl_binary_fd(user->binary));
	struct pl_program_files *files = g_datalist_get_data(&user->env->shared, key);

	if (!files) {
		files = pl_program_files_new();
		pl_program_files_add_binary(files, user->binary);
		g_datalist_set_data_full(&user->env->shared, key, files, (GDestroyNotify)pl_program_files_free);
	}
	return files;
}

/* The traits that would make a program break while @callee runs. An IFUNC is a string or mathematical function. */
static u32 fatal_traits(const struct pl_program_files *files, const struct pl_linked_function *callee)
{
	struct pl_binary *home = callee->name ? pl_program_files_exporter(files, callee->name) : NULL;
	struct pl_linked_function exported;

	if (callee->is_indirect || is_among(ONLY_COMPUTES, callee->name))
		return 0;
	if (!home || !pl_binary_is_c_library(home) || is_among(CALLS_BACK, callee->name))
		return BREAKS_ANYWHERE;
	if (pl_dynamic_find(home, callee->name, &exported) && exported.is_indirect)
		return 0;
	return files->traits & PL_TRAIT_HOOKS_STDIO ? BREAKS_ANYWHERE : BREAKS_IN_C_LIBRARY;
}

static const char *describe_traits(u32 traits)
{
	if (traits & PL_TRAIT_UNWINDS)
		return "uses exceptions or panics";
	if (traits == PL_TRAIT_LOADS_CODE)
		return "loads code of any kind while it runs";
	return traits & PL_TRAIT_SWITCHES_STACKS ? "switches stacks" : "cancels threads";
}

/* A running program shows what it has loaded. The C library's own pointers lead to its own code. */
static bool may_reach_unloaded_code(const struct pl_user_probe *user, const struct pl_linked_function *callee)
{
	return !callee->name && !callee->is_indirect && !user->env->pids->len && !pl_binary_is_c_library(user->binary);
}

static bool may_take_backtrace(const struct pl_program_files *files, const struct pl_linked_function *callee)
{
	const struct pl_binary *home = callee->name ? pl_program_files_exporter(files, callee->name) : NULL;
	struct pl_linked_function imported;

	return home && !pl_binary_is_c_library(home) && pl_dynamic_find(home, "backtrace", &imported);
}

/* NULL when @files have none of the traits that are fatal for @callee. */
static char *find_danger(const struct pl_user_probe *user, const struct pl_program_files *files,
			 const struct pl_linked_function *callee)
{
	u32 fatal = fatal_traits(files, callee) | (may_reach_unloaded_code(user, callee) ? PL_TRAIT_LOADS_CODE : 0);

	if (fatal && may_take_backtrace(files, callee))
		return g_strdup("would cut short the backtraces that its library takes");
	if (!(files->traits & fatal))
		return NULL;

	const struct pl_binary *culprit = pl_program_files_with(files, fatal);

	if (!culprit)
		return g_strdup_printf("may break a program that probelet cannot examine (%s)", files->missing);
	return g_strdup_printf("can break a program that %s, as %s may",
			       describe_traits(pl_binary_traits(culprit) & fatal), pl_binary_path(culprit));
}

/* Without sessions, the kernel replaces the address in every process that has the breakpoint. */
static bool reaches_only_known_programs(const struct pl_user_probe *user)
{
	return user->has_sessions || (user->is_confined && !(pl_user_target_files(user->env)->traits & PL_TRAIT_EXECS));
}

struct pl_kernel_return pl_kernel_return_judge(const struct pl_user_probe *user,
					       const struct pl_linked_function *callee)
{
	struct pl_kernel_return verdict = { 0 };
	bool is_library = !pl_binary_is_program(user->binary);

	if (user->env->allow_unsafe)
		return verdict;
	if (pl_binary_is_go(user->binary)) {
		verdict.obstacle = g_strdup("crashes Go programs");
		return verdict;
	}
	if (pl_uses_return_address(callee->name)) {
		verdict.obstacle = g_strdup_printf("would give %s a false return address", callee->name);
		return verdict;
	}
	/* A running program shows what it has really loaded. */
	if (!user->env->pids->len)
		verdict.obstacle = find_danger(user, own_files(user), callee);
	if (!verdict.obstacle && (is_library || user->env->pids->len))
		verdict.obstacle = find_danger(user, pl_user_target_files(user->env), callee);
	verdict.only_known_programs = is_library && fatal_traits(own_files(user), callee);
	if (!verdict.obstacle && verdict.only_known_programs && !reaches_only_known_programs(user))
		verdict.obstacle =
			g_strdup("would reach other programs that use this library, on a kernel before Linux 6.13");
	return verdict;
}
