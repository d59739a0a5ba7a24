/* Uses all of greencc.h from threads and a child, with names of every length.
 * It prints the watts of the first socket. */
#include <greencc.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *mark(void *unused) {
  for (size_t length = 0; length < 300; length++) {
    char *name = memset(calloc(length + 1, 1), 'x', length);
    greencc_begin(name);
    greencc_end();
    free(name);
  }
  greencc_begin(NULL);
  greencc_end();
  greencc_energy(-1);
  return unused;
}

int main(void) {
  pthread_t threads[4];
  greencc_start();
  for (int i = 0; i < 4; i++)
    pthread_create(&threads[i], NULL, mark, NULL);
  for (int i = 0; i < 4; i++)
    pthread_join(threads[i], NULL);
  int status = 0;
  if (!fork())
    _exit(mark(NULL) != NULL);
  wait(&status);
  greencc_stop();
  printf("%f\n", greencc_power(0));
  return status != 0;
}
