// Tensors with random strides, between unmapped pages.
#ifndef KILN_TEST_STRIDED_H
#define KILN_TEST_STRIDED_H

#include "support.h"

using Sizes = std::vector<size_t>;

inline size_t CountOf(const Sizes& sizes) {
  size_t count = 1;
  for (const size_t size : sizes) count *= size;
  return count;
}

// Of any rank. Mostly small, and now and then with enough for several tiles and threads.
inline Sizes RandomSizes(Random& random) {
  Sizes sizes(random.Between(0, random.OneIn(4) ? KILN_MAX_RANK : 4));
  const size_t largest = sizes.size() > 4 ? 3 : sizes.size() > 2 ? 9 : 70;
  for (size_t& size : sizes) size = random.Between(1, random.OneIn(3) ? 3 : largest);
  for (const size_t goal : {2000, 35000}) {
    if (sizes.empty() || !random.OneIn(goal > 2000 ? 16 : 4)) continue;
    sizes[random.Between(0, sizes.size() - 1)] *= goal / CountOf(sizes) + 1;
  }
  return sizes;
}

// Where the elements of a tensor lie in a buffer that just holds them.
struct Arrangement {
  Sizes sizes;
  std::vector<ptrdiff_t> strides;
  size_t first = 0, extent = 1;

  // Dense, permuted, or with gaps too. An input's axes may also be reversed or repeated.
  Arrangement(const Sizes& given, Random& random, bool is_input)
      : sizes(given), strides(given.size()) {
    const size_t rank = sizes.size();
    Sizes order(rank);
    for (size_t i = 0; i < rank; i++) order[i] = rank - 1 - i;
    const bool permuted = random.OneIn(2), irregular = random.OneIn(2);
    for (size_t i = 1; i < rank && permuted; i++) std::swap(order[i], order[random.Between(0, i)]);
    size_t stride = irregular && random.OneIn(6) ? 2 : 1;
    for (const size_t axis : order) {
      if (is_input && irregular && random.OneIn(6)) continue;
      const bool reversed = is_input && irregular && random.OneIn(5);
      strides[axis] = reversed ? -ptrdiff_t(stride) : ptrdiff_t(stride);
      first += reversed ? (sizes[axis] - 1) * stride : 0;
      extent += (sizes[axis] - 1) * stride;
      stride = stride * sizes[axis] + (irregular && random.OneIn(3) ? 3 : 0);
    }
  }

  kiln_shape Shape() const { return {sizes.size(), sizes.data(), strides.data()}; }

  // The place of element `index` of a tensor of the sizes `whole`, to which this one broadcasts.
  size_t Place(size_t index, const Sizes& whole) const {
    size_t place = first;
    for (size_t back = 1; back <= sizes.size(); back++) {
      const size_t axis = sizes.size() - back, size = whole[whole.size() - back];
      if (sizes[axis] != 1) place += index % size * size_t(strides[axis]);
      index /= size;
    }
    return place;
  }
};

#endif  // KILN_TEST_STRIDED_H
