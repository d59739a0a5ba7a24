// Parses a JSON file and prints it to memory. Usage: jansson FILE ROUNDS

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
  size_t printed = 0;
  for (int round = count > 2 ? atoi(words[2]) : 0; round > 0; round--) {
    json_t *document = json_load_file(words[1], 0, NULL);
    char *text = json_dumps(document, JSON_COMPACT);
    if (!text)
      return 1;
    printed += strlen(text);
    free(text);
    json_decref(document);
  }
  printf("%zu\n", printed);
}
