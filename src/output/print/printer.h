/* Prints typed values and stacks, as text or as JSON. Every output that shows fields does it through these. */
#pragma once

#include "base/escape.h"
#include "stream/stream.h"

struct pl_printer {
	struct pl_buffer *out;
	struct pl_stream *stream;
	s32 pid;			     /* whose addresses a symbol hint means: set it for each event */
	struct pl_event_fields *json_fields; /* optional: see output/print/event_fields.h */
	bool time_of_day;
	bool folds_zeros;		    /* in text, an array's long tail of zeros is given by its length */
	struct pl_buffer *aside;	    /* optional: gets the frames of each PL_HINT_STACK_NUMBER */
	struct pl_frame_lines *frame_lines; /* optional: see output/print/frame_lines.h */
};

/* Text and JSON differ in little but punctuation, so one walk over a value serves both. */
struct pl_syntax {
	void (*put_name)(struct pl_buffer *out, const void *text, size_t length); /* of a member or an enumerator */
	void (*put_string)(struct pl_buffer *out, const void *text, size_t length);
	/* Returns false, with nothing printed, when the value has no hint that this syntax shows. */
	bool (*print_hinted)(struct pl_printer *printer, const struct pl_value *value);
	char assign;
	const char *comma;
	const char *missing;	      /* for a value that the record cuts off */
	const char *non_finite_quote; /* around "nan" and "inf" */
};

extern const struct pl_syntax pl_text_syntax, pl_json_syntax;

void pl_print_value_as(struct pl_printer *printer, const struct pl_value *value, const struct pl_syntax *syntax);
/* name= or "name": */
void pl_put_label(struct pl_buffer *out, const char *name, const struct pl_syntax *syntax);

/* An event's @time as the printer shows it: with time_of_day, in nanoseconds since 1970. */
static inline u64 pl_shown_time(const struct pl_printer *printer, u64 time)
{
	const struct pl_host *host = &printer->stream->catalog->host;

	return printer->time_of_day ? time + host->wall_time - host->clock_time : time;
}

/* The whole seconds of a shown time, and the point: "81." in at least @width digits, or "14:05:09." in local time. */
void pl_print_seconds(const struct pl_printer *printer, struct pl_buffer *out, u64 shown_time, unsigned int width);
/* An event's @time to the millisecond. */
void pl_print_short_time(const struct pl_printer *printer, u64 time);
/* With time_of_day, the member "wall_time" after a comma. */
void pl_print_json_wall_time(const struct pl_printer *printer, u64 time);

/* 7, "text", RED, [1, 2] or {a=1, b=2}, or as its hint says. */
void pl_print_value(struct pl_printer *printer, const struct pl_value *value);
/* A struct's members, as a=1 b=2 with @separator between them. */
void pl_print_members(struct pl_printer *printer, const struct pl_value *value, const char *separator);
/* One indented line for each frame of the sample's stack, if it has one. */
void pl_print_stack(struct pl_printer *printer, const struct pl_sample *sample);
/* symbol+0x1f (file) */
void pl_print_frame(struct pl_printer *printer, const struct pl_frame *frame);
/* The same, indented and after its address. */
void pl_print_stack_frame(struct pl_printer *printer, const struct pl_frame *frame);

/* IP addresses, symbols and system calls are strings, and a stack is a list. Other hints leave the exact number. */
void pl_print_json_value(struct pl_printer *printer, const struct pl_value *value);
/* The members for its source line and its kind, each after a comma. */
void pl_print_json_source(struct pl_buffer *out, const struct pl_frame *frame);
void pl_print_json_frame(struct pl_printer *printer, const struct pl_frame *frame);
/* A list of {"ip","symbol","dso"}, innermost first. */
void pl_print_json_stack(struct pl_printer *printer, const struct pl_sample *sample);
/* ,"fields":{...}, and then "raw" and perhaps "text" for a payload that has no type. */
void pl_print_json_payload(struct pl_printer *printer, const struct pl_sample *sample);
/* Whole lines of JSON Lines. The first takes a SAMPLE or a LOST item, and ignores the others. */
void pl_print_json_item(struct pl_printer *printer, const struct pl_item *item);
void pl_print_json_summary(struct pl_printer *printer, const struct pl_summary *summary);
