// Parses formulas and evaluates each at some points. Usage: muparser ROUNDS

#include <muParser.h>

#include <cstdio>
#include <cstdlib>

int main(int Count, char **Arguments) {
  const char *Formulas[] = {"x*x + 3*x - sqrt(x + 1)", "max(x, 2, 7) / (1 + x)",
                            "x < 50 ? abs(x - 9) : min(x, 80)"};
  double X = 0, Sum = 0;
  mu::Parser Parser;
  Parser.DefineVar("x", &X);
  for (int Round = Count > 1 ? std::atoi(Arguments[1]) : 1; Round; --Round) {
    Parser.SetExpr(Formulas[Round % 3]);
    for (X = 0; X < 500; ++X)
      Sum += Parser.Eval();
  }
  std::printf("%.0f\n", Sum);
}
