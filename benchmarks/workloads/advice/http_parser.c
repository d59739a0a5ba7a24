// Parses one HTTP request again and again. Usage: http_parser ROUNDS

#include <http_parser.h>
#include <stdio.h>
#include <stdlib.h>

static const char request[] =
    "POST /shop/basket?item=1234&count=2 HTTP/1.1\r\nHost: shop.example\r\n"
    "Accept: text/html,application/xml;q=0.9\r\nAccept-Language: en-GB\r\n"
    "Connection: keep-alive\r\nContent-Length: 11\r\n\r\nhello world";
static size_t seen;

static int add(http_parser *parser, const char *text, size_t size) {
  seen += size;
  return 0;
}

int main(int count, char **words) {
  http_parser_settings settings = {.on_url = add,
                                   .on_header_field = add,
                                   .on_header_value = add,
                                   .on_body = add};
  for (int round = count > 1 ? atoi(words[1]) : 1; round > 0; round--) {
    http_parser parser;
    http_parser_init(&parser, HTTP_REQUEST);
    http_parser_execute(&parser, &settings, request, sizeof request - 1);
  }
  printf("%zu\n", seen);
}
