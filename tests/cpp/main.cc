#include <gtest/gtest.h>
#include <ortolan/ortolan.h>

#include <cstdlib>
#include <iostream>

int main(int count, char** arguments) {
  constexpr int kSkipped = 77;
  const char* wanted = std::getenv("ORTOLAN_ISA");
  if (wanted != nullptr && ortolan::instruction_set() != wanted) {
    std::cout << "Skipped: this processor lacks " << wanted << "\n";
    return kSkipped;
  }
  testing::InitGoogleTest(&count, arguments);
  return RUN_ALL_TESTS();
}
