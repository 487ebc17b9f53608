/*
 * What runtime.bpf.c and user space agree on. Both come from one build, so unlike probelet/abi.h it may change freely.
 * docs/architecture.md explains the rings.
 */
#pragma once

#include <linux/perf_event.h>

/* A record that starts before a ring's end runs on into the slack, so none is ever split. */
#define PL_RING_SLACK (96 * 1024)
#define PL_MAX_RECORD_SIZE 65528
#define PL_MAX_RAW_SIZE 60000
#define PL_MAX_USER_STACK 28672
#define PL_MAX_USER_REGISTERS 33
#define PL_TID_LIMIT (4 * 1024 * 1024)
#define PL_CPU_LIMIT 8192
#define PL_MAX_FRAMES 127
/* How many tasks may be preempted inside one user probe on one CPU. */
#define PL_SCRATCH_SLOTS 8
#define PL_CACHE_LINE 64
/* For a kernel that preempts writers, and gives BPF no way to prevent it. All CPUs share them. */
#define PL_SPARE_RINGS 16
#define PL_SPARE_RING_SIZE (1024 * 1024)
#define PL_WAKE_UPS_PER_LAP 8

/* What the kernel's "syscalls" tracepoints keep of a string or buffer by default, and the room that it takes. */
#define PL_ARGUMENT_LIMIT 63
#define PL_ARGUMENT_ROOM (PL_ARGUMENT_LIMIT + sizeof("..."))

/* How the runtime declares a map. User space fills in the sizes that depend on the run, before libbpf sees them. */
struct pl_map_definition {
	u32 type, key_size, value_size, entries, flags;
};

/*
 * A ring's data follows this. Positions count bytes, and wrap at 2^32. The writers' words and the reader's are 128
 * bytes apart, so that neither side's stores take the other's cache line.
 */
struct pl_ring_control {
	/* The position reserved up to, in the upper half. The lower is a generation, which each poll increments. */
	u64 head;
	u64 lost;
	u32 committed; /* equals the head's position when no record is being written */
	u8 writers_line[108];
	u32 tail;
	u8 readers_line[124];
};

#define PL_HEAD_POSITION_SHIFT 32
#define PL_HEAD_POSITION(head) ((u32)((head) >> PL_HEAD_POSITION_SHIFT))

/* Writers store a record's header as one word. */
union pl_ring_header {
	struct perf_event_header fields;
	u64 word;
};

/*
 * A sample in a ring is a finished PERF_RECORD_SAMPLE:
 *
 *	struct pl_ring_sample_start
 *	u64 ip				only with PERF_RECORD_MISC_EXACT_IP, so that the reader needs no catalog
 *	struct pl_ring_sample_origin
 *	the call chain			if the event has one
 *	u32 size, and the raw record
 *	the user registers and stack	if the event has them
 */
struct pl_ring_sample_start {
	union pl_ring_header header;
	u64 id;
};

struct pl_ring_sample_origin {
	u64 task; /* the pid, and above it the tid */
	u64 time;
	u32 cpu;
	u32 lost_before; /* the ring's count of losses, in a word that perf reserves; the reader clears it */
};

/* A PERF_RECORD_COMM, with its sample id. The only other records in a ring are the next, and stack_copy.h's. */
struct pl_ring_comm {
	union pl_ring_header header;
	u64 task;
	char name[16];
	struct pl_ring_sample_origin origin;
	u64 id;
};

/* It never leaves the reader. Its number is apart from those of enum pl_stack_record. */
#define PL_RECORD_HOLD 0x1100

enum pl_hold_mark {
	PL_HOLD_BEGIN,
	PL_HOLD_DROP,
	PL_HOLD_KEEP,
	PL_HOLD_UNENDED, /* a call was left without a return, so nothing says that its events are unwanted */
};

/* Its origin is where a sample's is. */
struct pl_hold_record {
	union pl_ring_header header;
	u64 mark;
	struct pl_ring_sample_origin origin;
};

/* From a record's reservation to its commit. */
struct pl_ticket {
	struct pl_ring_control *ring;
	u32 position;
	u32 size;
};

enum pl_task_flag {
	PL_TASK_TARGET = 1,
	PL_TASK_PENDING = 2,	    /* a target from its exec on */
	PL_TASK_ANNOUNCED = 4,	    /* no target, but its name has been sent */
	PL_TASK_ROOT = 8,	    /* a target in its own right, and not by descent */
	PL_TASK_OTHER_PROGRAM = 16, /* since the run began, it or an ancestor has called exec */
};

#define PL_TASK_ROOT_TARGET (PL_TASK_TARGET | PL_TASK_ROOT)

enum pl_admission {
	PL_ADMIT_ALWAYS,
	PL_ADMIT_BY_CPU,
	PL_ADMIT_BY_CPU_AND_TASK,
	PL_ADMIT_BY_CPU_AND_ROOT,
};

/* Offsets into the kernel's structs. */
struct pl_kernel_layout {
	u32 task_pid, task_tgid, task_parent, task_leader, task_thread_pid, task_exec_id, task_memory;
	u32 task_flags, task_thread_pointer, task_alternate_stack, task_alternate_size;
	u32 memory_stack, memory_code_start, memory_code_end, memory_heap_start, memory_heap_end, memory_code_pages;
	/* These are 0 in a kernel without user probes. */
	u32 task_probes, probes_returns, probes_depth, probes_address, probes_step_address;
	u32 return_sp, return_address, return_next;
	u32 pid_level, pid_numbers, upid_size, upid_number, upid_namespace;
	u32 task_abi_word, compat_mask;
	u32 registers_syscall, registers_ip, registers_sp, registers_fp;
	u32 registers_size; /* up to the last one that a sample has */
	u32 register_count;
	u32 registers[PL_MAX_USER_REGISTERS]; /* in the order of a sample */
	/* In the records of task:task_newtask and sched:sched_process_exec. */
	u32 new_task_id, new_task_flags, exec_old_id;
};

struct pl_runtime_config {
	struct pl_kernel_layout kernel;
	u32 ring_size;
	u32 ring_count;
	u32 wake_up_step; /* the reader is woken each time a ring's head passes a multiple of this power of two */
	u8 has_spare_rings;
	u8 all_tasks;
	/*
	 * The flags that are stored inverted. That is PL_TASK_TARGET where every task is a target, so that a byte of 0
	 * means "a target", and only probelet's own threads need an entry.
	 */
	u8 inverted_flags;
	u8 roots_are_threads;
	u8 inherit;
	u8 in_namespace;
	u8 narrow_cpus;
	u8 cpus[PL_CPU_LIMIT / 8];
};

/* Shared with user space. */
struct pl_runtime_state {
	u32 admitted_flags; /* a task with any of these flags is traced, so 0 turns the whole run off */
	u32 stopped;
	u64 namespace;
	u32 namespace_level;
	u32 newly_marked;
	u64 snapshots;
	u64 snapshot_time;
	u64 unstored_stacks;
	u64 unraised_semaphores;
	u64 new_processes; /* that targets have started */
	u64 command_exec;
	u64 unread_arguments, cut_arguments;
	u64 lost_hold_marks;
};

/* It starts as in a sample with PERF_SAMPLE_CALLCHAIN. */
struct pl_callchain {
	u64 count;
	u64 entries[2 * (1 + PL_MAX_FRAMES)];
	/* 0 where there is none. Only the reader can tell whether it holds a caller that the entries lack. */
	u64 link_register;
	u32 taken;	 /* the count without what stands for a copy of the user stack */
	u32 awaits_copy; /* which is made only once the stack is needed */
};

/* A typed raw record starts with a tracepoint's common fields, and padding that aligns what follows. */
#define PL_RAW_HEADER_SIZE 12

/*
 * The id that generated code passes to the runtime. A record gets only its low PL_ID_BITS bits.
 *
 *	63	PL_ID_UNTYPED: the raw record has no common fields for the runtime to fill in
 *	62	PL_ID_WITH_IP
 *	49-61	how many words of the user stack to copy
 *	48	PL_ID_OWN, which keeps it apart from every id that the kernel hands out
 *	47	PL_ID_PRINT: the record holds print()'s arguments, and the reader turns it into text
 *	0-46	the event's index in the catalog
 */
#define PL_ID_UNTYPED (1ULL << 63)
#define PL_ID_WITH_IP (1ULL << 62)
#define PL_ID_BITS 49
#define PL_ID_STACK_WORDS_MASK 0x1fff
#define PL_ID_OWN (1ULL << 48)
#define PL_ID_PRINT (1ULL << 47)

#define PL_ID_WITH_USER_STACK(size) (((u64)(size) / 8) << PL_ID_BITS)
#define PL_USER_STACK_OF_ID(id) ((((id) >> PL_ID_BITS) & PL_ID_STACK_WORDS_MASK) * 8)
#define PL_ID_IN_RECORD(id) ((id) & ((1ULL << PL_ID_BITS) - 1))

/* What one hit has sent to ring buffers and perf event arrays, and the rings have not got yet: see outputs.h. */
struct pl_outbox {
	u32 head, top; /* the offsets of the first record, and of the last one's end */
	/* While records overtake an open one: where the next is, and where the last open one ends. Else 0. */
	u32 overtaker, open_end;
	u64 count;    /* since it was last empty */
	u64 spare[2]; /* for routines that must do without stack */
};

enum pl_outbox_state {
	PL_OUTBOX_OPEN,
	PL_OUTBOX_SUBMITTED,
	PL_OUTBOX_DISCARDED,
};

/* Its data follows. */
struct pl_outbox_record {
	u64 map;
	u32 size;
	u32 slot; /* the low half of bpf_perf_event_output()'s flags */
	u64 state;
};

/* In one word: the highest offset at which a record may start, the most data in one, and the most records. */
#define PL_OUTBOX_LIMITS(room, largest, most) ((u64)(room) | (u64)(largest) << 16 | (u64)(most) << 32)
#define PL_OUTBOX_ROOM(limits) ((limits)&0xffff)
#define PL_OUTBOX_LARGEST(limits) ((limits) >> 16 & 0xffff)
#define PL_OUTBOX_MOST(limits) ((limits) >> 32)

#define PL_MAX_LINEAR_BUCKETS 1000
/*
 * A fine histogram splits each power of two into 2^PL_FINE_BITS steps, up to 2^PL_FINE_RANGE_BITS. Like a linear one,
 * it also has a bucket below its range and one above.
 */
#define PL_FINE_BITS 6
#define PL_FINE_RANGE_BITS 44
#define PL_FINE_BUCKETS (((PL_FINE_RANGE_BITS - PL_FINE_BITS + 1) << PL_FINE_BITS) + 2)
#define PL_MAX_AGGREGATE_SIZE (PL_FINE_BUCKETS * sizeof(u64))
#define PL_HIST_BUCKETS 66 /* negative values, 0, and each power of two */

/* All zero is an empty one, which is why the extremes are kept as the largest of two unsigned mappings. */
struct pl_stats {
	u64 count;
	u64 sum_low, sum_high;
	u64 highest; /* value ^ 1 << 63 */
	u64 lowest;  /* the complement of that */
};

#define PL_TIMER_DEPTH 16

struct pl_timer {
	u64 next;
	u64 starts[PL_TIMER_DEPTH];
};

#define PL_TIMER_VALUES 12

/* That of a timed probe, which keeps arguments with each start. */
struct pl_timer_with_values {
	struct pl_timer timer;
	u64 values[PL_TIMER_DEPTH][PL_TIMER_VALUES];
};

/* A thread's open holds: see holds.h. */
struct pl_hold {
	u64 place, who; /* of the outermost one's call, as in struct pl_call_key; 0 if it belongs to none */
	u64 exec_id;
	u32 depth;
	u32 depth_at_place; /* how many of them began there */
	u32 end;	    /* the enum pl_hold_mark that will end the outermost one */
};

/* A call of a user function that is in progress: see calls.h. */
struct pl_call_key {
	u64 who; /* from the lowest bits up: the process, the function, the kind of record, and its owner */
	u64 goroutine;
	u64 place; /* the stack pointer at the function's entry; in a goroutine, its distance from the stack's top */
};

/* Of one function: see call_counts.h. It starts as zeroes, and so keeps the least duration with its bits inverted. */
struct pl_function_count {
	u64 calls;
	u64 timed; /* the calls that have a duration */
	u64 total, inverted_min, max;
	u64 unkept_starts; /* the calls that found no room for their start */
};

#define PL_CALL_FUNCTION_SHIFT 22
#define PL_CALL_OWNER_SHIFT 44

enum pl_call_record {
	PL_CALL_RECORD_OPEN, /* the call has not returned. The value is its return address */
	PL_CALL_RECORD_JUMP, /* it is about to jump to a first instruction: its own, or that of a tail call */
	PL_CALL_RECORD_TIMER,
	PL_CALL_RECORD_KINDS,
};

#define PL_CALL_IN_GO 1
#define PL_CALL_HAS_RETURNED 2

/* What a hit means. */
enum pl_call_verdict {
	PL_CALL_IGNORE,
	PL_CALL_RUN,	      /* the body is to run */
	PL_CALL_OPENED,	      /* a call has begun, and its return is awaited */
	PL_CALL_CLOSED,	      /* such a call has returned, and the body is to run */
	PL_CALL_PROBE_RETURN, /* the kernel is to replace the return address */
	PL_CALL_UNSEEN,	      /* that could break this program, so the return will not be seen */
};

/*
 * The cookie of a place in a function. Its low half is the distance to the function's entry. The function's number,
 * which is the low bits of its address, only has to tell apart functions that jump to each other. In a probe that has
 * no script, it is the number of the place's plan.
 */
#define PL_COOKIE_DISTANCE(cookie) ((s32)(cookie))
#define PL_COOKIE_FUNCTION_MASK ((1U << (PL_CALL_OWNER_SHIFT - PL_CALL_FUNCTION_SHIFT)) - 1)
#define PL_COOKIE_FUNCTION(cookie) ((cookie) >> 32 & PL_COOKIE_FUNCTION_MASK)
#define PL_COOKIE(function, distance) ((u64)((function)&PL_COOKIE_FUNCTION_MASK) << 32 | (u32)(distance))

#define PL_COOKIE_SHARED_ENTRY (1ULL << 55) /* of another function, which this one jumps to and returns from */
#define PL_COOKIE_LOOPS (1ULL << 56)	    /* an entry that its function jumps back to */
#define PL_COOKIE_EDGE (1ULL << 57)	    /* a jump to either */
#define PL_COOKIE_NOT_TAKEN (1ULL << 58)    /* where such a jump goes on when it is not taken */
#define PL_COOKIE_OWN (1ULL << 59)	    /* a return instruction of the function itself */
#define PL_COOKIE_KNOWN_PROGRAMS \
	(1ULL << 60) /* a tail jump that is safe to follow only in the first targets' programs */

#include "stack_copy.h"

/* One hit in so many is sampled. The number is prime, so that it does not keep time with a loop. */
#define PL_PACE_BATCH 127
#define PL_PACE_SAMPLES 16

struct pl_pace_sample {
	u64 cookie;
	u64 batch_ns;	/* since the sample before */
	u64 program_ns; /* of this hit, or 0 */
};

/* How one site of a user probe is hit on one CPU: see pace.h. */
struct pl_pace {
	u64 hits;
	u64 sampled_at;
	bool is_timing;
	struct pl_pace_sample samples[PL_PACE_SAMPLES]; /* a ring, by the number of the batch */
};
