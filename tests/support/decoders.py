"""Small decoders with a key-value cache, one for each way in which exporters lay them out."""

import numpy as np

from support.onnx_models import normal, parse

LAYERS = 3
HALVES = ("key", "value")


def cache_ports(stem, length, heads=2):
    return ", ".join(
        f'float[batch,{heads},"{length}",8] "{stem.format(i)}.{half}"' for i in range(LAYERS) for half in HALVES
    )


def weights():
    matrices = {f"w{i}": normal(16, 16, seed=i) / 4 for i in range(LAYERS)}
    shapes = {"heads": [0, 0, 2, 8], "flat": [0, 0, 16], "middle": [1, 2], "last": [1], "one": 1}
    return {"words": normal(50, 16), "places": normal(40, 16), **matrices} | {
        name: np.array(x) for name, x in shapes.items()
    }


def attend(name, query, keys, values, bias=None):
    return f"""
        t{name} = Transpose<perm=[0,1,3,2]>({keys})  s{name} = MatMul({query}, t{name})
        m{name} = {f"Add(s{name}, {bias})" if bias else f"Identity(s{name})"}
        p{name} = Softmax(m{name})  a{name} = MatMul(p{name}, {values})"""


def layers(past, present, bias=None, cross=None):
    text = ""
    for i in range(LAYERS):
        keys, values = (f'"{present.format(i)}.{half}"' for half in HALVES)
        text += f"""
            l{i} = MatMul(h{i}, w{i})  r{i} = Reshape(l{i}, heads)  q{i} = Transpose<perm=[0,2,1,3]>(r{i})
            {keys} = Concat<axis=2>("{past.format(i)}.key", q{i})
            {values} = Concat<axis=2>("{past.format(i)}.value", q{i})
            {attend(i, f"q{i}", keys, values, bias)}"""
        if cross:
            text += attend(f"x{i}", f"a{i}", *(f'"{cross.format(i)}.{half}"' for half in HALVES))
        text += f" b{i} = Transpose<perm=[0,2,1,3]>(a{'x' if cross else ''}{i})  h{i + 1} = Reshape(b{i}, flat)"
    return text


def like_gpt2(mask_length="past + seq"):
    """Plain operators, a mask over the past and the new tokens, and position ids."""
    return parse(
        f"""g (int64[batch,seq] input_ids, {cache_ports("past_key_values.{}", "past")},
               int64[batch,"{mask_length}"] attention_mask, int64[batch,seq] position_ids)
          => (float[batch,seq,16] logits, {cache_ports("present.{}", "past + seq")}, int64[batch,seq] seen) {{
            e = Gather(words, input_ids)  at = Gather(places, position_ids)  h0 = Add(e, at)
            open = Cast<to=1>(attention_mask)  shut = Log(open)  bias = Unsqueeze(shut, middle)
            {layers("past_key_values.{}", "present.{}", "bias")}
            logits = Identity(h{LAYERS})  seen = Identity(position_ids) }}""",
        **weights(),
    )


def like_llama():
    """A fused operator, whose lengths the model computes from the mask."""
    text = "".join(
        f"""q{i} = MatMul(h{i}, w{i})
            h{i + 1}, "present.{i}.key", "present.{i}.value" =
              com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>(
                q{i}, q{i}, q{i}, "past_key_values.{i}.key", "past_key_values.{i}.value", ends, total)"""
        for i in range(LAYERS)
    )
    model = parse(
        f"""g (int64[batch,seq] input_ids, int64[batch,total_length] attention_mask,
               {cache_ports("past_key_values.{}", "past")})
          => (float[batch,seq,16] logits, {cache_ports("present.{}", "total_length")}) {{
            h0 = Gather(words, input_ids)
            count = ReduceSum(attention_mask, last)  less = Sub(count, one)  ends = Cast<to=6>(less)
            shape = Shape(attention_mask)  length = Gather(shape, one)  total = Cast<to=6>(length)
            {text} logits = Identity(h{LAYERS}) }}""",
        **weights(),
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    return model


def like_whisper():
    """A second cache for the encoder's result, and a switch that says whether the caches are filled."""
    return parse(
        f"""g (int64[batch,seq] input_ids, {cache_ports("past_key_values.{}.decoder", "past")},
               {cache_ports("past_key_values.{}.encoder", "frames / 2")}, bool[1] use_cache_branch)
          => (float[batch,seq,16] logits, {cache_ports("present.{}.decoder", "past + 1")}, bool[1] seen) {{
            h0 = Gather(words, input_ids)
            {layers("past_key_values.{}.decoder", "present.{}.decoder", cross="past_key_values.{}.encoder")}
            logits = If(use_cache_branch) <
                then_branch = cached () => (float[batch,seq,16] kept) {{ kept = Identity(h{LAYERS}) }},
                else_branch = first () => (float[batch,seq,16] fresh) {{ fresh = Identity(h0) }}>
            seen = Identity(use_cache_branch) }}""",
        **weights(),
    )


def bare_attention():
    """The fused operator's lengths are inputs."""
    model = parse("""g (float[b,s,32] q, float[b,s,16] k, float[b,s,16] v, float[b,1,p,16] pk, float[b,1,p,16] pv,
                        int32[b] ends, int32 total) => (float[b,s,32] logits, float[b,1,t,16] nk, float[b,1,t,16] nv) {
        logits, nk, nv = com.microsoft.GroupQueryAttention<kv_num_heads=1, num_heads=2>(
            q, k, v, pk, pv, ends, total) }""")
    model.opset_import.add(domain="com.microsoft", version=1)
    return model
