#include "scenes.h"

#include <cstdlib>
#include <string>
#include <vector>

enum { Many = 20000 };
static volatile int Few = 30;

APART void found_vector() {
  for (int Round = 0; Round < 2000; ++Round) {
    std::vector<int> Numbers;
    for (int I = 0; I < Few; ++I)
      Numbers.push_back(I); // found: regrowing-container
    USE(Numbers.data());
  }
}

APART void near_vector() {
  for (int Round = 0; Round < 2000; ++Round) {
    std::vector<int> Numbers;
    Numbers.reserve(Few);
    for (int I = 0; I < Few; ++I)
      Numbers.push_back(I);
    USE(Numbers.data());
  }
}

APART void found_text() {
  for (int Round = 0; Round < 2000; ++Round) {
    std::string Text;
    for (int I = 0; I < Few; ++I)
      Text += "0123456789abcdef"; // found: regrowing-container
    USE(Text.data());
  }
}

// The string gets one buffer, and never a second.
APART void near_text() {
  for (int Round = 0; Round < Many; ++Round) {
    std::string Text;
    Text += "0123456789abcdef0123456789abcdef";
    USE(Text.data());
  }
}

struct Shape {
  virtual int sides() const = 0;
};

template <int Sides> struct Polygon : Shape {
  int sides() const override { return Sides; }
};

static Polygon<3> Triangle;
static Polygon<4> Square;
static Polygon<5> Pentagon;
static Polygon<6> Hexagon;
static Shape *volatile Shapes[] = {&Square, &Pentagon, &Hexagon, &Triangle};

APART void found_virtual() {
  for (int I = 0; I < 50 * Many; ++I)
    USE(Shapes[3]->sides()); // found: call-through-pointer
}

APART void near_virtual() {
  for (int I = 0; I < 50 * Many; ++I)
    USE(Shapes[I % 3]->sides());
}

// One line is inlined into two functions.
static void borrow() {
  void *Memory = std::malloc(2000); // found: allocation-churn
  USE(Memory);
  std::free(Memory);
}

APART void borrowElsewhere() { borrow(); }

APART void found_inlined() {
  for (int I = 0; I < Many; ++I)
    borrow(), borrowElsewhere();
}

APART void near_inlined() {
  for (int I = 0; I < 50 * Many; ++I)
    USE(I);
}

int main(int count, char **words) {
  SCENE(vector);
  // The rule weighs frees against allocations, which takes many samples.
  for (int Again = 0; Again < 3; ++Again)
    SCENE(text);
  SCENE(virtual);
  SCENE(inlined);
}
