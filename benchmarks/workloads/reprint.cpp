// Loads a file with tinyxml2, visits its elements and prints it, many times.
// Usage: reprint FILE ROUNDS

#include "tinyxml2.h"

#include <cstdio>
#include <cstdlib>

using namespace tinyxml2;

static unsigned long elements(const XMLElement *Element) {
  unsigned long Count = 0;
  for (; Element; Element = Element->NextSiblingElement())
    Count += 1 + elements(Element->FirstChildElement());
  return Count;
}

int main(int Count, char **Arguments) {
  unsigned long Checksum = 0;
  for (int Left = Count > 2 ? std::atoi(Arguments[2]) : 0; Left > 0; --Left) {
    XMLDocument Document;
    if (Document.LoadFile(Arguments[1]) != XML_SUCCESS)
      return 1;
    XMLPrinter Printer;
    Document.Print(&Printer);
    Checksum += elements(Document.RootElement()) + Printer.CStrSize();
  }
  std::printf("%lu\n", Checksum);
}
