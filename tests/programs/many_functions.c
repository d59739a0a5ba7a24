/* 256 functions that share 60 ms or so, so that most of them get no sample. */
volatile unsigned long sum;

#define ONE(name)                                                              \
  __attribute__((noinline)) static void name(void) {                           \
    for (int i = 0; i < 200000; i++)                                           \
      sum = sum * 3 + sizeof #name;                                            \
  }
#define CALL(name) name();
#define FOUR(what, name) what(name##0) what(name##1) what(name##2) what(name##3)
#define SIXTEEN(what, name)                                                    \
  FOUR(what, name##0)                                                          \
  FOUR(what, name##1) FOUR(what, name##2) FOUR(what, name##3)
#define MANY(what, name)                                                       \
  SIXTEEN(what, name##0)                                                       \
  SIXTEEN(what, name##1) SIXTEEN(what, name##2) SIXTEEN(what, name##3)
#define ALL(what) MANY(what, a) MANY(what, b) MANY(what, c) MANY(what, d)

ALL(ONE)

int main(void) { ALL(CALL) }
