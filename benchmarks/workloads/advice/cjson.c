// Parses a JSON file and prints it to memory. Usage: cjson FILE ROUNDS

#include <cJSON.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
  static char input[1 << 24];
  FILE *file = count > 2 ? fopen(words[1], "r") : NULL;
  if (!file || !fread(input, 1, sizeof input - 1, file))
    return 1;
  size_t printed = 0;
  for (int round = atoi(words[2]); round > 0; round--) {
    cJSON *document = cJSON_Parse(input);
    char *text = cJSON_PrintUnformatted(document);
    if (!text)
      return 1;
    printed += strlen(text);
    free(text);
    cJSON_Delete(document);
  }
  printf("%zu\n", printed);
}
