// Built into scenes.c's program, and with other names as its library.

unsigned tiny(unsigned value) { return value * 3 + 1; }

unsigned large(unsigned value) {
  for (int round = 0; round < 2000; round++)
    value = value * value + round;
  return value;
}
