#include "output/print/histogram.h"
#include "model/map_rows.h"
#include "output/print/hints.h"

#define BAR_COLUMNS 40
#define RANGE_COLUMNS 24
#define COUNT_COLUMNS 10
/* Negative values, 0, and one for each bit. */
#define POWER_BUCKETS 66

/* Both ends are included. The first bucket has no lower one, and a linear histogram's last has no upper. */
struct bucket {
	__int128 min;
	__int128 max;
	bool has_min;
	bool has_max;
	u64 count;
};

bool pl_histogram_is_sound(const struct pl_histogram *histogram)
{
	const struct pl_type *type = histogram->counts.type;

	if (histogram->is_fine && (type->count < 2 || type->count > POWER_BUCKETS * PL_FINE_STEPS))
		return false;
	return type->kind == PL_TYPE_ARRAY && pl_type_is_integer(type->element) &&
	       (histogram->is_linear || histogram->is_fine ? type->count >= 2 : type->count <= POWER_BUCKETS);
}

/* The lowest value of a fine histogram's bucket, for an @index from 1 on. */
static __int128 fine_start(u32 index)
{
	u32 step = index - 1, dropped_bits = MAX(step / PL_FINE_STEPS, 1) - 1;

	return (__int128)(step - dropped_bits * PL_FINE_STEPS) << dropped_bits;
}

static struct bucket bucket_at(const struct pl_histogram *histogram, u32 index)
{
	struct pl_value count = pl_value_element(&histogram->counts, index);
	struct bucket bucket = { .has_min = index > 0, .has_max = true, .count = pl_value_int(&count) };

	if (histogram->is_foreign) {
		/* Such programs count what is too large in the last bucket. */
		bucket.has_min = true;
		bucket.has_max = index + 1 < histogram->counts.type->count;
		bucket.min = histogram->is_linear || !index ? index : (__int128)1 << index;
		bucket.max = histogram->is_linear ? index : ((__int128)2 << index) - 1;
	} else if (histogram->is_linear) {
		__int128 end = histogram->min + (__int128)index * histogram->step;

		bucket.has_max = index + 1 < histogram->counts.type->count;
		bucket.min = bucket.has_max ? end - histogram->step : histogram->max;
		bucket.max = MIN(end, histogram->max) - 1;
	} else if (histogram->is_fine) {
		bucket.has_max = index + 1 < histogram->counts.type->count;
		bucket.min = index ? fine_start(index) : 0;
		bucket.max = fine_start(index + 1) - 1;
	} else {
		bucket.min = ((__int128)1 << index) / 4;
		bucket.max = ((__int128)1 << index) / 2 - 1;
	}
	return bucket;
}

static void put_bound(struct pl_buffer *out, const char *before, __int128 bound, bool is_known)
{
	pl_put_text(out, before);
	if (is_known)
		pl_put_int128(out, bound, true);
	else
		pl_put_text(out, "null");
}

void pl_histogram_put_json(struct pl_buffer *out, const struct pl_histogram *histogram)
{
	const char *separator = "";

	pl_put_char(out, '[');
	for (u32 i = 0; i < histogram->counts.type->count; i++) {
		struct bucket bucket = bucket_at(histogram, i);

		if (!bucket.count)
			continue;
		pl_put_text(out, separator);
		put_bound(out, "{\"min\":", bucket.min, bucket.has_min);
		put_bound(out, ",\"max\":", bucket.max, bucket.has_max);
		put_bound(out, ",\"count\":", bucket.count, true);
		pl_put_char(out, '}');
		separator = ",";
	}
	pl_put_char(out, ']');
}

static void put_value(struct pl_buffer *out, const char *before, __int128 value, enum pl_hint unit)
{
	pl_put_text(out, before);
	pl_put_quantity(out, value, unit);
}

static void put_bar(struct pl_buffer *out, const struct bucket *bucket, u64 largest, enum pl_hint unit)
{
	size_t length = ((unsigned __int128)bucket->count * BAR_COLUMNS + largest - 1) / largest;
	u64 start = pl_buffer_position(out);

	if (!bucket->has_min)
		put_value(out, "  < ", bucket->max + 1, unit);
	else
		put_value(out, bucket->has_max ? "  " : "  >= ", bucket->min, unit);
	if (bucket->has_min && bucket->has_max && bucket->max != bucket->min)
		put_value(out, "..", bucket->max, unit);
	pl_put_repeated(out, ' ', 1 + RANGE_COLUMNS - MIN(pl_buffer_position(out) - start, RANGE_COLUMNS));
	pl_put_padded(out, bucket->count, COUNT_COLUMNS, ' ');
	pl_put_text(out, " |");
	pl_put_repeated(out, '#', length);
	pl_put_repeated(out, ' ', BAR_COLUMNS - length);
	pl_put_text(out, "|\n");
}

/* Only the bucket of a percentile is known, so it is given as that bucket's bound. */
static void put_percentiles(struct pl_buffer *out, const struct pl_histogram *histogram, unsigned __int128 total)
{
	static const unsigned int percents[] = { 50, 90, 99 };
	unsigned __int128 so_far = 0;
	size_t next = 0;

	put_bound(out, "  count ", total, true);
	for (u32 i = 0; total && next < G_N_ELEMENTS(percents); i++) {
		struct bucket bucket = bucket_at(histogram, i);

		for (so_far += bucket.count; next < G_N_ELEMENTS(percents) && so_far * 100 >= total * percents[next];
		     next++) {
			put_bound(out, ", p", percents[next], true);
			put_value(out, bucket.has_max ? " <= " : " >= ", bucket.has_max ? bucket.max : bucket.min,
				  histogram->unit);
		}
	}
}

/* A bar for each bucket. Those of a fine histogram would be too many, so it gets one for each power of two. */
static GArray *list_bars(const struct pl_histogram *histogram)
{
	GArray *bars = g_array_new(false, false, sizeof(struct bucket));

	for (u32 i = 0; i < histogram->counts.type->count; i++) {
		struct bucket bucket = bucket_at(histogram, i);
		bool starts_power = !(bucket.min & (bucket.min - 1));

		if (!histogram->is_fine || starts_power || !bucket.has_max) {
			g_array_append_val(bars, bucket);
			continue;
		}

		struct bucket *last = &g_array_index(bars, struct bucket, bars->len - 1);

		last->max = bucket.max;
		last->count += bucket.count;
	}
	return bars;
}

void pl_histogram_put(struct pl_buffer *out, const struct pl_histogram *histogram)
{
	g_autoptr(GArray) bars = list_bars(histogram);
	unsigned __int128 total = 0;
	u32 first = 0, end = 0;
	u64 largest = 0;

	for (u32 i = 0; i < bars->len; i++) {
		u64 count = g_array_index(bars, struct bucket, i).count;

		first = total ? first : i;
		end = count ? i + 1 : end;
		largest = MAX(largest, count);
		total += count;
	}
	for (u32 i = first; largest && i < end; i++)
		put_bar(out, &g_array_index(bars, struct bucket, i), largest, histogram->unit);
	put_percentiles(out, histogram, total);
}
