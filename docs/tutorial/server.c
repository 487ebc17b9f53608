/* The program that the tutorial traces: serves 200 requests, of which one is slow. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct client {
	const char *name;
	unsigned short port;
};

struct request {
	int number;
	const char *path;
	const struct client *client;
};

static int open_journal(void)
{
	int journal = open("journal.txt", O_WRONLY | O_CREAT | O_APPEND, 0600);

	if (journal < 0)
		err(1, "journal.txt");
	return journal;
}

static void compress_old_entries(void)
{
	usleep(250000);
}

static void rotate_journal(int locked)
{
	int journal = open_journal();

	prctl(PR_SET_NAME, "rotator");
	flock(journal, LOCK_EX);
	close(locked);
	compress_old_entries();
	if (ftruncate(journal, 0))
		err(1, "journal.txt");
	flock(journal, LOCK_UN);
}

static void start_rotator(void)
{
	int locked[2];
	char nothing;

	if (pipe(locked))
		err(1, "pipe");
	if (!fork()) {
		rotate_journal(locked[1]);
		_exit(0);
	}
	close(locked[1]);
	if (read(locked[0], &nothing, 1))
		err(1, "pipe");
}

static void append_entry(int journal, int number)
{
	flock(journal, LOCK_EX);
	dprintf(journal, "served request %d\n", number);
	flock(journal, LOCK_UN);
}

static void handle_request(const struct request *req, int journal)
{
	append_entry(journal, req->number);
}

int main(void)
{
	const struct client clients[] = { { "browser", 8080 }, { "monitor", 9100 } };
	int journal = open_journal();

	for (int number = 0; number < 200; number++) {
		const struct request req = { number, number % 3 ? "/index" : "/orders", &clients[number % 2] };

		if (number == 150)
			start_rotator();
		handle_request(&req, journal);
	}
	wait(NULL);
	return 0;
}
