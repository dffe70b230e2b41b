"""Programs that reduce, rearrange, index and multiply tensors."""

from __future__ import annotations

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from recording import Program, program
from torch import randint, randn, tensor


# fmt: off
def programs() -> Iterator[Program]:
    x, m, v, image = randn(2, 3, 4), randn(3, 4), randn(4), randn(1, 4, 4, 6)
    ties, mask = randint(0, 3, (3, 5)), torch.rand(3, 4) > 0.5
    rows, columns, along = tensor([2, 0, 2]), tensor([-1, 0, 2]), randint(0, 3, (2, 4))

    yield program("reductions", lambda x, b: (
        x.sum(), x.sum((0, 2), keepdim=True), b.sum(1), x.mean(), x.mean(-1), x.prod(1), x.amax((1, 2)), x.amin(0),
        x.max(), x.var(-1), x.var(1, correction=0), x.std(), *torch.var_mean(x, 1, keepdim=True), x.logsumexp(1),
        x.norm(dim=1), x.norm(1, (0, 2)), x.norm(float("inf")), F.normalize(x), b.any(1), b.all(), b.count_nonzero(0),
    ), x, mask)
    yield program("scans", lambda x, b: (
        x.cumsum(1), b.cumsum(-1), x.softmax(0), x.softmax(-1), (x * 30).log_softmax(1), x.diff(dim=1),
    ), x, mask)
    yield program("ordering", lambda x, t: (
        *x.max(1), *t.min(1, keepdim=True), t.argmax(1), t.argmin(), *x.topk(2), *x.topk(2, 1, largest=False),
        *x.sort(1, descending=True), t.argsort(stable=True), *x.aminmax(dim=0),
    ), x, ties)
    yield program("rare_ordering", lambda x, t, v: (
        x.cumprod(1), x.logcumsumexp(2), *t.cummax(1), *t.cummin(0), *x.kthvalue(2), *x.median(2),
        torch.bucketize(x, v.sort()[0]), torch.searchsorted(t.sort()[0], t, right=True), torch.isin(t, t[0, :2]),
        torch.linalg.norm(x, 1, (1, 2)), x[0].trace(),
    ), x, ties, v)
    yield program("views", lambda x: (
        x[:, -2:], x[..., 1:100:2], x[-1], x.narrow(2, -3, 2), x.permute(2, 0, 1).reshape(4, -1).t(), x.transpose(0, 2),
        x.mT, x.movedim(0, -1), x.flatten(1), x.unflatten(2, (2, -1)), x[:, :1].squeeze(), x.squeeze(1).unsqueeze(-1),
        x[:, :1].expand(2, -1, 5, -1), x.view_as(x.flatten()), x.diagonal(1, 1, 2), x.unfold(2, 2, 2),
        x.as_strided((2, 2), (5, 2), 1), *x.split(3, -1), *x.split([1, 2], 1), *x.chunk(2, 1), *x.unbind(0),
        *x.tensor_split(3, 2),
    ), x)
    yield program("rearrangements", lambda x, m, v, image: (
        torch.cat([x[:, :0], x, x], 1), torch.stack([x, -x], -1), torch.hstack([m, m]), torch.vstack([m, v]),
        x.flip(0, 2), x.roll(3, -1), x.roll(5), x.rot90(1, (1, 2)), m.repeat(2, 1, 2), x.tile((2,)),
        x.repeat_interleave(2, dim=1), x.tril(-1), x.triu(1), v.diag(1), m.diag_embed(),
        *torch.meshgrid(v, m[0, :2], indexing="xy"), *torch.broadcast_tensors(x, v), F.pixel_shuffle(image, 2),
        F.pixel_unshuffle(image, 2), F.channel_shuffle(image, 2),
    ), x, m, v, image)
    yield program("padding", lambda x, image: (
        F.pad(image, (1, 2, 0, 1), value=-3.0), F.pad(image, (-1, 2)), F.pad(image, (2, 1, 1, 3), "reflect"),
        F.pad(image, (2, 1, 1, 3), "replicate"), F.pad(image, (2, 1, 1, 0), "circular"), F.pad(x, (3, 0), "reflect"),
    ), x, image)
    yield program("gathers", lambda x, m, r, c, a: (
        m[c], x[:, r], x[:, r, c], x[r[:, None] // 2, :, c], x[..., [-1, 0]], x.index_select(1, r), m.gather(0, a),
        m.take(c), m.take_along_dim(a, 0), F.embedding(a, m), F.one_hot(r, 4),
    ), x, m, rows, columns, along)
    yield program("scatters", lambda m, r, a, b: (
        m.index_put((r[:2],), m[:2] * 2), m.index_put((r,), m, accumulate=True), m.index_add(0, r, m, alpha=2),
        m.index_copy(0, r[:2], m[:2]), m.index_fill(1, r, 7), m.scatter(0, a[:1], m), m.scatter(0, a, -1.0),
        m.scatter_add(0, a, m), m.slice_scatter(m[:, :2], 1, 1, 4, 2), m.select_scatter(m[0], 0, -1),
    ), m, rows, along, mask)
    yield program("rare_scatters", lambda m, r, a, b: (
        *(m.scatter_reduce(0, a, m, how, include_self=False) for how in ("sum", "prod", "mean", "amax", "amin")),
        m.masked_scatter(b, m * 2), m.diagonal_scatter(m[0, :3]),
        *(F.embedding_bag(r, m, tensor([0, 2]), mode=how) for how in ("sum", "mean", "max")),
    ), m, rows, along, mask)
    yield program("sizes_from_data", lambda m, b: (
        m[b], b.nonzero(), m.masked_select(m > 0).sum(), *torch.where(b), m[0].repeat_interleave(b.sum(0)),
    ), m, mask)
    yield program("factories", lambda m: (
        m + torch.arange(4), m + torch.arange(0, 1, 0.25), torch.arange(7, 0, -3), m * torch.linspace(-1, 2, 4),
        m + torch.eye(3, 4), torch.full((2,), 2.7, dtype=torch.int32), torch.full((2,), True), torch.full_like(m, 0.1),
        m.new_ones(2), m.new_zeros(2, dtype=torch.int64), m.new_full((2,), 3), torch.ones_like(m), torch.zeros(1, 2),
        m * torch.hann_window(4), m * torch.hamming_window(4, periodic=False), m * torch.logspace(0, 1, 4),
        torch.tril_indices(3, 3), torch.scalar_tensor(2) * m,
    ), m)
    yield program("empty_tensors", lambda e, m: (
        e + 1, e.sum(1), e.sum(0), torch.cat([e, m], 1), e @ e.t(), e.softmax(0), m[:, 2:1], e.reshape(0, 5),
    ), randn(3, 0), m)
    yield program("products", lambda x, m, v: (
        x @ m.t(), m @ x.mT, x @ v, v @ v, m.mm(m.t()), x.bmm(x.mT), m.mv(v), F.linear(x, m, v[:3]), v.outer(m[0]),
        torch.addmm(v[:3], m, m.t(), beta=0.5, alpha=2), torch.baddbmm(v[:3], x, x.mT, beta=0, alpha=0.5),
        torch.addmv(v[:3], m, v), torch.einsum("bik,bjk->bij", x, x), torch.einsum("...k,jk", x, m),
        torch.einsum("ii->i", m[:, :3]), torch.einsum("bik,jk,k->bi", x, m, v), torch.tensordot(x, m),
    ), x, m, v)
    yield program("rare_products", lambda x, m, v, t: (
        torch.addbmm(v[:3], x, x.mT), torch.addr(m, v[:3], v), x.inner(m), m.kron(v), x.cross(x.flip(0), 1), t @ t.t(),
        torch.linalg.vecdot(x, m), F.bilinear(m[:, :3], m, x), torch.cdist(x, m), torch.cdist(m, m, 1), F.pdist(m),
        F.pairwise_distance(m, v), F.cosine_similarity(x, m, -1),
    ), x, m, v, ties)
    yield program("losses", lambda m, n, r: (
        F.mse_loss(m, n), F.l1_loss(m, n, reduction="sum"), F.smooth_l1_loss(m, n, beta=0.5), F.huber_loss(m, n),
        F.binary_cross_entropy(m.sigmoid(), n), F.binary_cross_entropy_with_logits(m, n, pos_weight=n[0]),
        F.kl_div(m, n, reduction="none"), F.nll_loss(m, r, n[0], ignore_index=0), F.cross_entropy(m, n),
        F.cross_entropy(m, r, n[0], label_smoothing=0.1),
    ), m, torch.rand(3, 4), rows)
    yield program("rare_composites", lambda x, m, v, r: (
        x.sum_to_size(3, 1), x.renorm(2, 1, 1.5), x.histc(4, -1, 2), r.bincount(), x.msort(), x.dist(m, 3),
        torch.linalg.matrix_norm(x), torch.block_diag(m, v), torch.cartesian_prod(v, m[0, :2]), v.diagflat(-1),
        m.index_reduce(0, r, m * 2, "amax", include_self=False), (m > 0).nonzero_static(size=9),
        torch.linalg.multi_dot([m, m.t(), m]),
    ), x, m, v, rows)
# fmt: on
