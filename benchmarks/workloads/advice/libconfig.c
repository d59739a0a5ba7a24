// Parses a configuration, and looks up each setting. Usage: libconfig ROUNDS

#include <libconfig.h>
#include <stdlib.h>

enum { SERVERS = 200 };

int main(int count, char **words) {
  static char text[SERVERS * 100];
  for (int n = 0, at = 0; n < SERVERS; n++)
    at +=
        sprintf(text + at,
                "server%d = { host = \"node%d\"; port = %d; ids = [1, 2]; };\n",
                n, n, 8000 + n);
  long sum = 0;
  for (int round = count > 1 ? atoi(words[1]) : 1; round > 0; round--) {
    config_t settings;
    config_init(&settings);
    if (!config_read_string(&settings, text))
      return 1;
    for (int n = 0, port; n < SERVERS; n++) {
      char path[32];
      sprintf(path, "server%d.port", n);
      sum += config_lookup_int(&settings, path, &port) ? port : 0;
    }
    config_destroy(&settings);
  }
  printf("%ld\n", sum);
}
