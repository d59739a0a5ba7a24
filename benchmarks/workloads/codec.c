// Encodes a picture as JPEG and PNG with stb, and decodes it again.
// Usage: codec [ROUNDS]

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include "stb_image.h"
#include "stb_image_write.h"

enum { SIDE = 256, BYTES = SIDE * SIDE * 3 };

static unsigned char picture[BYTES], encoded[2 * BYTES];
static int length;

static void append(void *unused, void *data, int size) {
  (void)unused;
  memcpy(encoded + length, data, size);
  length += size;
}

static unsigned long decode(void) {
  int width, height, channels;
  unsigned char *pixels =
      stbi_load_from_memory(encoded, length, &width, &height, &channels, 3);
  if (!pixels)
    exit(1);
  unsigned long checksum = length + pixels[BYTES / 2];
  stbi_image_free(pixels);
  length = 0;
  return checksum;
}

int main(int count, char **arguments) {
  unsigned noise = 1;
  for (int at = 0; at < BYTES; at++) {
    int x = at / 3 % SIDE, y = at / 3 / SIDE;
    noise = noise * 1103515245 + 12345;
    picture[at] = x * (at % 3 + 1) / 4 + y * y / 512 + (noise >> 29);
  }
  unsigned long checksum = 0;
  for (int left = count > 1 ? atoi(arguments[1]) : 10; left > 0; left--) {
    stbi_write_jpg_to_func(append, NULL, SIDE, SIDE, 3, picture, 90);
    checksum += decode();
    stbi_write_png_to_func(append, NULL, SIDE, SIDE, 3, picture, 0);
    checksum += decode();
  }
  printf("%lu\n", checksum);
}
