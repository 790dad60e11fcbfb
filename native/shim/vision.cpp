// Images, through libmtmd. This is a library of its own, so that it is loaded only to measure or run a projector.
#include <algorithm>
#include <numeric>

#include "mtmd.h"
#include "shim.h"

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include "stb/stb_image.h"

thread_local std::string last_failure;
thread_local std::string first_logged_error;

// A projector, and the image that it last cut into chunks.
struct Vision {
    Engine *engine;
    mtmd::context_ptr projector;
    mtmd::input_chunks_ptr chunks;
};

static void log_line(ggml_log_level level, const char *text, void *) {
    if (level == GGML_LOG_LEVEL_ERROR && first_logged_error.empty()) {
        first_logged_error = text;
    }
    if (level == GGML_LOG_LEVEL_ERROR || level == GGML_LOG_LEVEL_WARN) {
        fputs(text, stderr);
    }
}

PLANK_API const char *plank_vision_failure() {
    return (first_logged_error.empty() ? last_failure : first_logged_error).c_str();
}

static mtmd_context_params projector_parameters(const json &options) {
    mtmd_log_set(log_line, nullptr);
    mtmd_context_params params = mtmd_context_params_default();
    params.use_gpu = options.at("onGpu").get<bool>();
    params.image_max_tokens = options.at("mostTokens").get<int>();
    params.print_timings = false;
    return params;
}

// The weights, and the buffers for libmtmd's trial image. A file that is no projector needs nothing: it will not load.
PLANK_API const char *plank_vision_measure(const char *request) {
    return answer(request, [](const json &options) {
        uint64_t host = 0;
        uint64_t gpu = 0;
        const std::string path = options.value("path", "");
        for (const auto &[device, bytes] : mtmd_get_memory_usage(path.c_str(), projector_parameters(options))) {
            (is_gpu(device) ? gpu : host) += bytes;
        }
        return json{{"hostBytes", host}, {"gpuBytes", gpu}};
    });
}

PLANK_API Vision *plank_vision_load(Engine *engine, const char *request) {
    return guarded<Vision *>(nullptr, [&] {
        const json options = json::parse(request);
        mtmd_context_params params = projector_parameters(options);
        params.n_threads = llama_n_threads_batch(engine->context.get());
        params.warmup = false;
        auto vision = std::make_unique<Vision>();
        vision->engine = engine;
        vision->projector.reset(mtmd_init_from_file(options.value("path", "").c_str(), engine->model.get(), params));
        if (!vision->projector || !mtmd_support_vision(vision->projector.get())) {
            throw std::runtime_error("it holds no image encoder");
        }
        return vision.release();
    });
}

PLANK_API void plank_vision_free(Vision *vision) { delete vision; }

// What is transparent becomes white, or black text on nothing would vanish.
static mtmd::bitmap_ptr read_bitmap(const uint8_t *file, int size) {
    int width = 0;
    int height = 0;
    const std::unique_ptr<uint8_t, void (*)(void *)> pixels(stbi_load_from_memory(file, size, &width, &height, nullptr, 4),
                                                            stbi_image_free);
    if (!pixels) {
        throw std::runtime_error("it is not a whole PNG or JPEG file");
    }
    std::vector<uint8_t> colours(static_cast<size_t>(width) * height * 3);
    for (size_t index = 0; index < colours.size(); index++) {
        const uint8_t *pixel = pixels.get() + index / 3 * 4;
        colours[index] = 255 - (255 - pixel[index % 3]) * pixel[3] / 255;
    }
    return mtmd::bitmap_ptr(mtmd_bitmap_init(width, height, colours.data()));
}

static json describe_chunk(const Vision &vision, const mtmd_input_chunk *chunk) {
    size_t count = mtmd_input_chunk_get_n_tokens(chunk);
    if (mtmd_input_chunk_get_type(chunk) == MTMD_INPUT_CHUNK_TYPE_TEXT) {
        const llama_token *tokens = mtmd_input_chunk_get_tokens_text(chunk, &count);
        return json{{"tokens", llama_tokens(tokens, tokens + count)}};
    }
    if (mtmd_decode_use_non_causal(vision.projector.get(), chunk) && count > llama_n_ubatch(vision.engine->context.get())) {
        throw std::runtime_error("this model reads an image in one batch, so engine.batch must be at least " +
                                 std::to_string(count));
    }
    return json{{"cells", static_cast<int>(count)}, {"positions", mtmd_input_chunk_get_n_pos(chunk)}};
}

// Cuts an image file into the model's own marker tokens and chunks of embeddings, without encoding any.
PLANK_API const char *plank_vision_lay_out(Vision *vision, const uint8_t *file, int size) {
    return answer("{}", [&](const json &) {
        const mtmd::bitmap_ptr bitmap = read_bitmap(file, size);
        const mtmd_input_part part = {nullptr, bitmap.get()};
        const mtmd_input_part *parts = &part;
        vision->chunks.reset(mtmd_input_chunks_init());
        if (mtmd_tokenize_from_parts(vision->projector.get(), vision->chunks.get(), &parts, 1, false) != 0) {
            throw std::runtime_error("the projector refused it");
        }
        json chunks = json::array();
        for (size_t index = 0; index < mtmd_input_chunks_size(vision->chunks.get()); index++) {
            chunks.push_back(describe_chunk(*vision, mtmd_input_chunks_get(vision->chunks.get(), index)));
        }
        return chunks;
    });
}

// A stretch of a chunk's cells, and the arrays that its batches point into.
struct Stretch {
    int first;
    int count;
    llama_seq_id sequence;
    std::vector<int32_t> sequence_counts = std::vector<int32_t>(count, 1);
    std::vector<llama_seq_id *> sequences = std::vector<llama_seq_id *>(count, &sequence);
    std::vector<int8_t> wanted = std::vector<int8_t>(count);

    llama_batch batch(int size, llama_token *tokens, float *embeddings, llama_pos *positions) {
        return {size, tokens, embeddings, positions, sequence_counts.data(), sequences.data(), wanted.data()};
    }
};

// M-RoPE takes four positions a cell, one axis after another. Any other model reads only the first axis.
static std::vector<llama_pos> cell_positions(const mtmd_input_chunk *chunk, int position, const Stretch &stretch) {
    std::vector<llama_pos> positions(4 * stretch.count);
    for (int index = 0; index < stretch.count; index++) {
        const mtmd_decoder_pos cell =
            mtmd_image_tokens_get_decoder_pos(mtmd_input_chunk_get_tokens_image(chunk), position, stretch.first + index);
        positions[index] = cell.t;
        positions[index + stretch.count] = cell.y;
        positions[index + stretch.count * 2] = cell.x;
        positions[index + stretch.count * 3] = cell.z;
    }
    return positions;
}

// A drafter cannot read embeddings, and must have no gap in its positions, so it reads filler.
static bool keep_drafter_in_step(Engine &engine, const mtmd_input_chunk *chunk, int position, Stretch &stretch) {
    const int count = std::min(stretch.count, mtmd_input_chunk_get_n_pos(chunk) - stretch.first);
    if (!engine.drafter || count <= 0) {
        return true;
    }
    llama_tokens filler(count);
    std::vector<llama_pos> positions(count);
    std::iota(positions.begin(), positions.end(), position + stretch.first);
    return common_speculative_process(engine.drafter->speculation.get(),
                                      stretch.batch(count, filler.data(), nullptr, positions.data()));
}

static int decode_stretch(Vision &vision, const mtmd_input_chunk *chunk, int position, Stretch &stretch) {
    llama_context *context = vision.engine->context.get();
    const size_t width = llama_model_n_embd_inp(vision.engine->model.get());
    float *embeddings = mtmd_get_output_embd(vision.projector.get()) + stretch.first * width;
    std::vector<llama_pos> positions = cell_positions(chunk, position, stretch);
    llama_set_causal_attn(context, !mtmd_decode_use_non_causal(vision.projector.get(), chunk));
    const int status = llama_decode(context, stretch.batch(stretch.count, nullptr, embeddings, positions.data()));
    llama_set_causal_attn(context, true);
    if (status != ABORTED && (status != 0 || !keep_drafter_in_step(*vision.engine, chunk, position, stretch))) {
        throw std::runtime_error("decoding an image failed with status " + std::to_string(status));
    }
    llama_synchronize(context);
    return status;
}

// Encodes a chunk of the image that was last laid out, and decodes it from `position`. Returns as `plank_decode` does.
PLANK_API int plank_vision_decode(Vision *vision, int sequence, int index, int position, int32_t *cancel) {
    return guarded(-1, [&] {
        const mtmd_input_chunk *chunk = mtmd_input_chunks_get(vision->chunks.get(), index);
        if (chunk == nullptr || mtmd_encode_chunk(vision->projector.get(), chunk) != 0) {
            throw std::runtime_error("the image was not encoded");
        }
        llama_context *context = vision->engine->context.get();
        const int cells = mtmd_input_chunk_get_n_tokens(chunk);
        const int batch = llama_n_ubatch(context);
        // A sliding window can take back one batch and no more.
        llama_set_abort_callback(context, cancel && cells <= batch ? is_cancelled : nullptr, cancel);
        int status = 0;
        for (int first = 0; first < cells && status == 0; first += batch) {
            Stretch stretch{first, std::min(batch, cells - first), sequence};
            status = decode_stretch(*vision, chunk, position, stretch);
        }
        return status;
    });
}
