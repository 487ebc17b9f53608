/* These numbers are part of the kernel's interface, or have not changed since before Linux 6.1. */
enum {
	IPPROTO_TCP = 6,
	IPPROTO_UDP = 17,
	SOCK_STREAM = 1,
	SOCK_DONE = 1,
	TCP_SYN_SENT = 2,
	TCP_SYN_RECV = 3,
	TCP_CLOSE = 7,
};

/* These numbers do change. libbpf finds the running kernel's type by its name and by one of its values' names. */
enum skb_drop_reason {
	SKB_NOT_DROPPED_YET
};

enum wb_reason {
	WB_REASON_BACKGROUND
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

/* Tasks */

struct mm_struct {
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long brk;
};

struct signal_struct {
	struct {
		int counter;
	} live;
	int group_exit_code;
};

struct rq {
	unsigned int nr_running;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct thread_info {
	unsigned int cpu;
};

struct task_io_accounting {
	unsigned long long read_bytes;
};

struct task_struct {
	struct thread_info thread_info;
	int pid;
	int tgid;
	int exit_state;
	char comm[16];
	unsigned long long start_time;
	struct task_struct *group_leader;
	struct signal_struct *signal;
	struct mm_struct *mm;
	struct files_struct *files;
	struct sched_entity se;
	struct task_io_accounting ioac;
};

struct linux_binprm {
	const char *filename;
};

struct kernel_siginfo {
	int si_code;
};

struct irqaction {
	const char *name;
};

struct kmem_cache {
	const char *name;
	unsigned int size;
};

/* Files */

struct file_system_type {
	const char *name;
};

struct super_block {
	unsigned int s_dev;
	struct file_system_type *s_type;
};

struct inode {
	unsigned short i_mode;
	unsigned int i_generation;
	unsigned long i_ino;
	struct super_block *i_sb;
};

struct qstr {
	unsigned int len;
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
	struct inode *d_inode;
};

struct path {
	struct dentry *dentry;
};

struct file {
	unsigned int f_mode;
	struct path f_path;
	struct inode *f_inode;
	void *private_data;
};

struct fdtable {
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

/* Disks */

struct gendisk {
	char disk_name[32];
};

struct block_device {
	struct gendisk *bd_disk;
};

struct bvec_iter {
	unsigned long long bi_sector;
	unsigned int bi_size;
};

struct bio {
	struct bio *bi_next;
	struct block_device *bi_bdev;
	unsigned int bi_opf;
	unsigned char bi_status;
	struct bvec_iter bi_iter;
};

struct request {
	struct bio *bio;
};

struct request_queue;

/* The network */

struct in6_addr {
	unsigned char bytes[16];
};

struct sock_common {
	unsigned short skc_family;
	unsigned char skc_state;
	unsigned short skc_num;
	unsigned short skc_dport;
	unsigned int skc_daddr;
	struct in6_addr skc_v6_daddr;
	unsigned long skc_flags;
};

struct sock {
	struct sock_common __sk_common;
	unsigned short sk_type;
	unsigned short sk_protocol;
	unsigned int sk_ack_backlog;
	unsigned int sk_max_ack_backlog;
};

struct tcp_sock {
	unsigned int srtt_us;
	unsigned long long bytes_sent;
	unsigned long long bytes_retrans;
	unsigned long long bytes_received;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct sk_buff {
	unsigned char *head;
	unsigned short protocol;
	unsigned short network_header;
};

#pragma clang attribute pop
