/* Sends itself two harmless signals. Then it fails to execute five lists of words, of which the first is its own. */
/* build signals_and_words_32: -m32 */
#include <fcntl.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **words)
{
	char first[] = "a", second[] = "b";
	char *two[] = { first, second, NULL }, *none[] = { NULL }, *broken[] = { first, (char *)1, NULL };

	syscall(SYS_kill, getpid(), SIGCONT);
	syscall(SYS_tgkill, getpid(), gettid(), SIGURG);
	syscall(SYS_execve, "", words + 1, NULL);
	syscall(SYS_execveat, AT_FDCWD, "", two, NULL, 0);
	syscall(SYS_execve, "", none, NULL);
	syscall(SYS_execve, "", NULL, NULL);
	syscall(SYS_execve, "", broken, NULL);
	return 0;
}
