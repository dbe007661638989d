// A cubin in the guise of an AMD code object: an ELF file for AMDGPU, whose note describes the kernels' arguments as
// AMD's compiler does. So kernmark checks and reads it with the very code that it has for AMD.
#pragma once

#include <elf.h>

#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace code_object {

template <class T> T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T> std::string bytes_of(const T& value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

inline std::string padded(std::string bytes, size_t to) { return bytes.append((to - bytes.size() % to) % to, '\0'); }

// Empty if the file has none of this name.
inline std::string_view section(const char* elf, const std::string& name) {
  const auto file = read<Elf64_Ehdr>(elf);
  const auto header = [&](size_t index) { return read<Elf64_Shdr>(elf + file.e_shoff + index * sizeof(Elf64_Shdr)); };
  const char* names = elf + header(file.e_shstrndx).sh_offset;
  for (size_t index = 0; index < file.e_shnum; ++index) {
    if (name == names + header(index).sh_name) return {elf + header(index).sh_offset, header(index).sh_size};
  }
  return {};
}

// The size of each of a kernel's parameters, by its offset. host/src/compile/binary/cubin.rs explains the attributes.
inline std::map<uint32_t, uint32_t> parameters(const std::string& cubin, const std::string& symbol) {
  std::map<uint32_t, uint32_t> sizes;
  for (auto rest = section(cubin.data(), ".nv.info." + symbol); rest.size() >= 4;) {
    if (rest[1] == 0x17 || rest[1] == 0x45) {
      const auto flags = read<uint32_t>(&rest[12]);
      sizes[read<uint16_t>(&rest[10])] = rest[1] == 0x17 ? flags >> 18 : flags & 0xffff;
    }
    rest.remove_prefix(4 + (rest[0] == 4 ? read<uint16_t>(&rest[2]) : 0));
  }
  return sizes;
}

// MessagePack, always in its 32-bit forms.
inline std::string tagged(char tag, uint32_t number) { return tag + bytes_of(__builtin_bswap32(number)); }
inline std::string number(uint32_t value) { return tagged('\xce', value); }
inline std::string text(const std::string& value) { return tagged('\xdb', value.size()) + value; }

inline std::string list(const std::vector<std::string>& items) {
  std::string all = tagged('\xdd', items.size());
  for (const auto& item : items) all += item;
  return all;
}

inline std::string record(const std::map<std::string, std::string>& fields) {
  std::string all = tagged('\xdf', fields.size());
  for (const auto& [key, value] : fields) all += text(key) + value;
  return all;
}

// Registers and memory are left at 0, since a run asks the runtime for those.
inline std::string metadata(const std::string& cubin, const std::vector<std::string>& symbols) {
  std::vector<std::string> kernels;
  for (const auto& symbol : symbols) {
    std::vector<std::string> args;
    for (const auto& [offset, size] : parameters(cubin, symbol)) {
      args.push_back(record({{".offset", number(offset)}, {".size", number(size)}, {".value_kind", text("by_value")}}));
    }
    kernels.push_back(record({{".name", text(symbol)},
                              {".args", list(args)},
                              {".vgpr_count", number(0)},
                              {".private_segment_fixed_size", number(0)},
                              {".group_segment_fixed_size", number(0)}}));
  }
  return record({{"amdhsa.kernels", list(kernels)}});
}

inline std::string wrap(const std::string& cubin, const std::vector<std::string>& symbols) {
  constexpr uint32_t NT_AMDGPU_METADATA = 32;
  const std::string owner("AMDGPU", 7), notes = metadata(cubin, symbols);
  const Elf64_Nhdr note{uint32_t(owner.size()), uint32_t(notes.size()), NT_AMDGPU_METADATA};

  std::string file(sizeof(Elf64_Ehdr), '\0'), names(1, '\0'), headers = bytes_of(Elf64_Shdr{});
  const auto add = [&](const std::string& name, uint32_t type, const std::string& contents) {
    const uint32_t name_offset = names.size();
    names += name + '\0';
    headers += bytes_of(Elf64_Shdr{name_offset, type, 0, 0, file.size(), contents.size(), 0, 0, 4, 0});
    file = padded(file + contents, 64);
  };
  add(".note", SHT_NOTE, bytes_of(note) + padded(owner, 4) + padded(notes, 4));
  add(".cubin", SHT_PROGBITS, cubin);
  add(".shstrtab", SHT_STRTAB, names);

  Elf64_Ehdr header{{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT}, ET_DYN, EM_AMDGPU, EV_CURRENT};
  header.e_ehsize = sizeof header;
  header.e_shoff = file.size();
  header.e_shentsize = sizeof(Elf64_Shdr);
  header.e_shnum = headers.size() / sizeof(Elf64_Shdr);
  header.e_shstrndx = header.e_shnum - 1;
  return file.replace(0, sizeof header, bytes_of(header)) + headers;
}

inline const void* unwrap(const void* file) { return section(static_cast<const char*>(file), ".cubin").data(); }

}  // namespace code_object
