/* Bytes as JSON strings: names, texts and payloads. */
#include "protocol/json.h"

#include <limits.h>
#include <openssl/evp.h>

void put_base64(struct buffer *out, struct amqp_bytes bytes) {
    if (bytes.size == 0)
        return;
    EVP_EncodeBlock(buffer_extend(out, (bytes.size + 2) / 3 * 4 + 1), bytes.data, (int)bytes.size);
    out->size--; /* its terminator */
}

bool put_from_base64(struct buffer *out, struct amqp_bytes text) {
    if (text.size == 0)
        return true;
    /* OpenSSL takes a dash for the end of a PEM block, and would drop the rest unsaid. */
    if (text.size > INT_MAX || memchr(text.data, '-', text.size) != NULL)
        return false;
    buffer_reserve(out, text.size);
    uint8_t *start = out->data + out->size;
    int size = 0;
    int tail_size = 0;
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    EVP_DecodeInit(decoder);
    bool valid = EVP_DecodeUpdate(decoder, start, &size, text.data, (int)text.size) >= 0 &&
                 EVP_DecodeFinal(decoder, start + size, &tail_size) >= 0;
    EVP_ENCODE_CTX_free(decoder);
    if (valid)
        out->size += (size_t)size + (size_t)tail_size;
    return valid;
}

struct amqp_bytes bytes_of_json(const json_t *string) {
    return (struct amqp_bytes){(const uint8_t *)json_string_value(string),
                               json_string_length(string)};
}

/* NULL if the bytes are not UTF-8. */
static json_t *utf8_string(struct amqp_bytes bytes) {
    return json_stringn(bytes.size > 0 ? (const char *)bytes.data : "", bytes.size);
}

json_t *bytes_to_base64_json(const char *prefix, struct amqp_bytes bytes) {
    struct buffer text = {0};
    put_bytes(&text, bytes_of(prefix));
    put_base64(&text, bytes);
    json_t *string = utf8_string(buffer_bytes(&text));
    buffer_free(&text);
    return string;
}

json_t *bytes_to_json(struct amqp_bytes bytes) {
    json_t *string = utf8_string(bytes);
    return string != NULL ? string : bytes_to_base64_json("Not UTF-8, base64 is: ", bytes);
}

json_t *bytes_to_exact_json(struct amqp_bytes bytes) {
    json_t *string = bytes_start_with(bytes, bytes_of(EXACT_BYTES)) ? NULL : utf8_string(bytes);
    return string != NULL ? string : bytes_to_base64_json(EXACT_BYTES, bytes);
}

bool put_from_exact_text(struct buffer *out, struct amqp_bytes text) {
    struct amqp_bytes prefix = bytes_of(EXACT_BYTES);
    if (bytes_start_with(text, prefix))
        return put_from_base64(
            out, (struct amqp_bytes){text.data + prefix.size, text.size - prefix.size});
    put_bytes(out, text);
    return true;
}

bool bytes_from_exact_json(struct buffer *out, const json_t *string) {
    return json_is_string(string) && put_from_exact_text(out, bytes_of_json(string));
}

void payload_to_json(json_t *object, struct amqp_bytes body, bool force_base64) {
    json_t *text = force_base64 ? NULL : utf8_string(body);
    json_object_set_new(object, "payload", text != NULL ? text : bytes_to_base64_json("", body));
    json_object_set_new(object, "payload_encoding", json_string(text ? "string" : "base64"));
}

bool payload_from_json(struct buffer *out, const json_t *object, struct amqp_error *error) {
    const json_t *payload = json_object_get(object, "payload");
    const json_t *encoding = json_object_get(object, "payload_encoding");
    if (!json_is_string(payload))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED, "'payload' must be given, as a string");
    if (encoding == NULL || bytes_are(bytes_of_json(encoding), "string")) {
        put_bytes(out, bytes_of_json(payload));
        return true;
    }
    if (!bytes_are(bytes_of_json(encoding), "base64"))
        return amqp_fail(error, AMQP_PRECONDITION_FAILED,
                         "'payload_encoding' must be \"string\" or \"base64\"");
    return put_from_base64(out, bytes_of_json(payload)) ||
           amqp_fail(error, AMQP_PRECONDITION_FAILED, "'payload' is not valid base64");
}
