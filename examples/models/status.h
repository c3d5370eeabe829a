// What the two programs share.
#pragma once

#include <cstdlib>
#include <fstream>
#include <iostream>
#include <string>

inline void require(bool holds, const std::string& complaint) {
  if (!holds) {
    std::cerr << complaint << '\n';
    std::exit(1);
  }
}

// This process's memory that no file backs, as Linux counts it.
inline double private_megabytes() {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && word != "RssAnon:";) {
  }
  status >> kibibytes;
  return kibibytes * 1024 / 1e6;
}
