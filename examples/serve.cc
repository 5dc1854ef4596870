// Runs a SavedModel that takes URLs, with no Python. docs/serving.md says how to build it.
//
// usage: serve LIBFASTREAD_TF_SO MODEL_FOLDER URL...
// It prints a line of float predictions for each URL.
#include <tensorflow/c/c_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>

namespace {

template <auto kRelease, typename T>
auto own(T* handle) {
  return std::unique_ptr<T, decltype([](T* owned) { kRelease(owned); })>(handle);
}

void check(const TF_Status* status) {
  if (TF_GetCode(status) == TF_OK) return;
  std::fprintf(stderr, "%s\n", TF_Message(status));
  std::_Exit(1);
}

// `saved_model_cli show --all` gives the names in other models.
TF_Output find(TF_Graph* graph, const char* name) {
  TF_Operation* operation = TF_GraphOperationByName(graph, name);
  if (operation != nullptr) return {operation, 0};
  std::fprintf(stderr, "the model has no operation %s\n", name);
  std::_Exit(1);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    std::fprintf(stderr, "usage: serve LIBFASTREAD_TF_SO MODEL_FOLDER URL...\n");
    return 2;
  }
  const std::span urls(argv + 3, argv + argc);
  const auto status = own<TF_DeleteStatus>(TF_NewStatus());
  const auto ops = own<TF_DeleteLibraryHandle>(TF_LoadLibrary(argv[1], status.get()));
  check(status.get());

  const auto graph = own<TF_DeleteGraph>(TF_NewGraph());
  const auto options = own<TF_DeleteSessionOptions>(TF_NewSessionOptions());
  const char* tag = "serve";
  TF_Session* session = TF_LoadSessionFromSavedModel(options.get(), nullptr, argv[2], &tag, 1,
                                                     graph.get(), nullptr, status.get());
  check(status.get());

  const int64_t count = std::ssize(urls);
  const auto input = own<TF_DeleteTensor>(
      TF_AllocateTensor(TF_STRING, &count, 1, urls.size() * sizeof(TF_TString)));
  auto* text = static_cast<TF_TString*>(TF_TensorData(input.get()));
  for (const char* url : urls) {
    TF_TString_Init(text);
    TF_TString_AssignView(text++, url, std::strlen(url));
  }

  const TF_Output feed = find(graph.get(), "serving_default_urls");
  const TF_Output fetch = find(graph.get(), "StatefulPartitionedCall");
  TF_Tensor* fed = input.get();
  TF_Tensor* fetched = nullptr;
  TF_SessionRun(session, nullptr, &feed, &fed, 1, &fetch, &fetched, 1, nullptr, 0, nullptr,
                status.get());
  check(status.get());

  const auto output = own<TF_DeleteTensor>(fetched);
  const auto* values = static_cast<const float*>(TF_TensorData(fetched));
  const int64_t each = TF_TensorElementCount(fetched) / count;
  for (int64_t i = 0; i < count * each; ++i) {
    std::printf("%g%c", values[i], (i + 1) % each == 0 ? '\n' : ' ');
  }
  TF_DeleteSession(session, status.get());
}
