CFLAGS = -O2

app: app.o
