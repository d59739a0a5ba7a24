// Fills a LevelDB database in a temporary folder, then reads and scans it.
// Usage: store [KEYS [SEED [VALUE_BYTES]]]

#include "leveldb/db.h"
#include "leveldb/write_batch.h"

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <string>

using namespace leveldb;

static std::string key(unsigned long Number) {
  std::string Text(16, '0');
  for (int Place = 15; Number; Number /= 10)
    Text[Place--] = '0' + Number % 10;
  return Text;
}

int main(int Count, char **Arguments) {
  int Keys = Count > 1 ? std::atoi(Arguments[1]) : 100000;
  std::mt19937 Chance(Count > 2 ? std::atoi(Arguments[2]) : 1);
  int ValueBytes = Count > 3 ? std::atoi(Arguments[3]) : 50;
  char Folder[] = "/dev/shm/store-XXXXXX";
  Options Settings;
  Settings.create_if_missing = true;
  DB *Opened = nullptr;
  if (!mkdtemp(Folder) || !DB::Open(Settings, Folder, &Opened).ok())
    return 1;
  std::unique_ptr<DB> Store(Opened);

  for (int Written = 0; Written < Keys;) {
    WriteBatch Batch;
    for (int InBatch = 0; InBatch < 100; ++InBatch, ++Written)
      Batch.Put(key(Chance() % Keys),
                std::string(1 + Chance() % ValueBytes, 'v'));
    if (!Store->Write(WriteOptions(), &Batch).ok())
      return 1;
  }
  Store->CompactRange(nullptr, nullptr);

  unsigned long Checksum = 0;
  std::string Value;
  for (int Read = 0; Read < Keys; ++Read)
    if (Store->Get(ReadOptions(), key(Chance() % Keys), &Value).ok())
      Checksum += Value.size();
  std::unique_ptr<Iterator> Cursor(Store->NewIterator(ReadOptions()));
  for (Cursor->SeekToFirst(); Cursor->Valid(); Cursor->Next())
    Checksum += Cursor->value().size();
  Cursor.reset();
  Store.reset();
  std::printf("%lu\n", Checksum);
  return !DestroyDB(Folder, Settings).ok();
}
