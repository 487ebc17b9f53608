#include "perfdata/features.h"

#define STRING_ALIGNMENT 64
#define MISC_BUILD_ID_SIZE 0x8000
#define CLOCK_DATA_VERSION 1
#define MAX_WORDS 65536

struct build_id_record {
	struct perf_event_header header;
	s32 pid; /* of a virtual machine; -1 for the host */
	u8 bytes[PL_BUILD_ID_MAX];
	u8 size;
	u8 unused[3];
};

static const struct {
	enum pl_feature feature;
	size_t offset;
} host_strings[] = {
	{ PL_FEATURE_HOSTNAME, offsetof(struct pl_host, name) },
	{ PL_FEATURE_OSRELEASE, offsetof(struct pl_host, release) },
	{ PL_FEATURE_VERSION, offsetof(struct pl_host, recorder_version) },
	{ PL_FEATURE_ARCH, offsetof(struct pl_host, arch) },
	{ PL_FEATURE_CPUDESC, offsetof(struct pl_host, cpu_description) },
	{ PL_FEATURE_CPUID, offsetof(struct pl_host, cpu_id) },
	{ PL_FEATURE_BOOT_ID, offsetof(struct pl_host, boot_id) },
};

static char **host_string(const struct pl_host *host, u64 feature)
{
	for (size_t i = 0; i < G_N_ELEMENTS(host_strings); i++)
		if (host_strings[i].feature == feature)
			return (char **)((char *)host + host_strings[i].offset);
	return NULL;
}

void pl_feature_put_string(struct pl_buffer *out, const char *text)
{
	size_t length = strlen(text);
	size_t size = PL_ROUND_UP(length + 1, STRING_ALIGNMENT);

	pl_put_binary(out, u32, size);
	pl_put(out, text, length);
	pl_put_repeated(out, 0, size - length);
}

char *pl_feature_take_string(struct pl_cursor *cursor)
{
	u32 size = pl_take_u32(cursor);
	const char *text = pl_take(cursor, size);

	return text ? g_strndup(text, strnlen(text, size)) : g_strdup("");
}

static void put_words(struct pl_buffer *out, char **words)
{
	u32 count = words ? MIN(g_strv_length(words), MAX_WORDS) : 0;

	pl_put_binary(out, u32, count);
	for (u32 i = 0; i < count; i++)
		pl_feature_put_string(out, words[i]);
}

static char **take_words(struct pl_cursor *cursor)
{
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	u32 count = pl_take_u32(cursor);

	for (u32 i = 0; i < MIN(count, MAX_WORDS) && !cursor->overrun; i++) {
		g_autofree char *word = pl_feature_take_string(cursor);

		g_strv_builder_add(words, word);
	}
	return g_strv_builder_end(words);
}

bool pl_feature_put(struct pl_buffer *out, enum pl_feature feature, const struct pl_host *host)
{
	size_t start = out->length;

	/* Perf's converters crash when a string is absent, so an unknown one is written empty. */
	if (host_string(host, feature)) {
		pl_feature_put_string(out, *host_string(host, feature) ?: "");
	} else if (feature == PL_FEATURE_NRCPUS && host->cpus_available) {
		pl_put_binary(out, u32, host->cpus_available);
		pl_put_binary(out, u32, host->cpus_online);
	} else if (feature == PL_FEATURE_TOTAL_MEM) {
		pl_put_binary(out, u64, host->memory_kib);
	} else if (feature == PL_FEATURE_CMDLINE) {
		put_words(out, host->command_line);
	} else if (feature == PL_FEATURE_CLOCKID && host->has_clock) {
		pl_put_binary(out, u64, 1); /* the resolution, in nanoseconds */
	} else if (feature == PL_FEATURE_CLOCK_DATA && host->has_clock) {
		pl_put_binary(out, u32, CLOCK_DATA_VERSION);
		pl_put_binary(out, u32, host->clock_id);
		pl_put_binary(out, u64, host->wall_time);
		pl_put_binary(out, u64, host->clock_time);
	} else if (feature == PL_FEATURE_PID_NAMESPACE) {
		pl_put_binary(out, u64, host->pid_namespace);
	}
	return out->length > start;
}

void pl_feature_take(struct pl_cursor *body, u64 feature, struct pl_host *host)
{
	char **string = host_string(host, feature);

	if (string) {
		g_free(*string);
		*string = pl_feature_take_string(body);
		if (!**string)
			g_clear_pointer(string, g_free);
	} else if (feature == PL_FEATURE_NRCPUS) {
		u32 first = pl_take_u32(body), second = pl_take_u32(body);

		/* Older perfs wrote the two the other way round. */
		host->cpus_available = MAX(first, second);
		host->cpus_online = MIN(first, second);
	} else if (feature == PL_FEATURE_TOTAL_MEM) {
		host->memory_kib = pl_take_u64(body);
	} else if (feature == PL_FEATURE_CMDLINE) {
		g_strfreev(host->command_line);
		host->command_line = take_words(body);
	} else if (feature == PL_FEATURE_CLOCK_DATA && pl_take_u32(body) == CLOCK_DATA_VERSION) {
		host->clock_id = pl_take_u32(body);
		host->wall_time = pl_take_u64(body);
		host->clock_time = pl_take_u64(body);
		host->has_clock = !body->overrun;
	} else if (feature == PL_FEATURE_PID_NAMESPACE) {
		host->pid_namespace = pl_take_u64(body);
	}
}

void pl_build_ids_put(struct pl_buffer *out, GHashTable *build_ids)
{
	GHashTableIter iterator;
	void *path, *value;

	for (g_hash_table_iter_init(&iterator, build_ids); g_hash_table_iter_next(&iterator, &path, &value);) {
		const struct pl_build_id *id = value;
		size_t length = strnlen(path, PATH_MAX - STRING_ALIGNMENT);
		size_t padded = PL_ROUND_UP(length + 1, STRING_ALIGNMENT);
		bool in_kernel = !strcmp(path, PL_KERNEL_FILE) || g_str_has_suffix(path, ".ko");
		struct build_id_record record = {
			.header.misc =
				MISC_BUILD_ID_SIZE | (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
			.header.size = sizeof(record) + padded,
			.pid = -1,
			.size = id->size,
		};

		memcpy(record.bytes, id->bytes, id->size);
		pl_put(out, &record, sizeof(record));
		pl_put(out, path, length);
		pl_put_repeated(out, 0, padded - length);
	}
}

void pl_build_id_take(struct pl_cursor *body, u16 misc, GHashTable *build_ids)
{
	u8 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct pl_build_id id = {};

	pl_take_u32(body);

	const u8 *bytes = pl_take(body, PL_BUILD_ID_MAX + sizeof(u32));
	const char *path = pl_take_string(body);

	if (body->overrun || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return;
	id.size = misc & MISC_BUILD_ID_SIZE ? MIN(bytes[PL_BUILD_ID_MAX], PL_BUILD_ID_MAX) : PL_BUILD_ID_MAX;
	memcpy(id.bytes, bytes, id.size);
	/* Perf lists the kernel under the path of its vmlinux, when it found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && strstr(path, "vmlinux") && !strstr(path, ".ko"))
		path = PL_KERNEL_FILE;
	g_hash_table_insert(build_ids, g_strdup(path), g_memdup2(&id, sizeof(id)));
}

void pl_build_ids_take(struct pl_cursor *body, GHashTable *build_ids)
{
	while (pl_cursor_left(body)) {
		pl_take_u32(body);

		u16 misc = pl_take_u16(body);
		struct pl_cursor record = pl_take_part(body, pl_take_u16(body) - sizeof(struct perf_event_header));

		pl_build_id_take(&record, misc, build_ids);
	}
}
