// Prints doubles, and reads them back. Usage: double_conversion NUMBERS

#include <double-conversion/double-conversion.h>

#include <cstdio>
#include <cstdlib>

using namespace double_conversion;

int main(int Count, char **Arguments) {
  StringToDoubleConverter Reader(0, 0, 0, "inf", "nan");
  double Sum = 0;
  for (int Left = Count > 1 ? std::atoi(Arguments[1]) : 1; Left; --Left) {
    char Text[40];
    StringBuilder Builder(Text, sizeof Text);
    DoubleToStringConverter::EcmaScriptConverter().ToShortest(Left / 7.0,
                                                              &Builder);
    int Used;
    Sum += Reader.StringToDouble(Text, Builder.position(), &Used);
  }
  std::printf("%.0f\n", Sum);
}
