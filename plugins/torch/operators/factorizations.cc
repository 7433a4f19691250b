// Factorizations of matrices, and the solutions that they give. Each is a loop over the columns, so
// its cost to compile does not grow with the matrix.
#include "operators/operators.h"
#include "tenon/sdk/frontend/control.h"
#include "tenon/sdk/frontend/formulas.h"

namespace tenon::torch {
namespace {

// A step's view of matrices that are [..., rows, columns].
class Step {
 public:
  Step(Value matrix, Dim index)
      : graph_(matrix.graph()), index_(std::move(index)), rank_(matrix.rank()) {}

  Value number() const { return dim_value(graph_, index_); }
  Value row(Value x) const { return slice_axis(x, rank_ - 2, index_, 1); }
  Value column(Value x) const { return slice_axis(x, rank_ - 1, index_, 1); }
  Value row_numbers(Value x) const { return positions(graph_, DType::I64, row_count(x), 0, 2); }
  Value column_numbers(Value x) const { return positions(graph_, DType::I64, last_size(x)); }

  // Exchanges the step's row with another, whose number is [..., 1, 1].
  Value with_rows_swapped(Value x, Value other) const {
    const Value rows = row_numbers(x);
    const Value sources =
        select(equal(rows, number()), other, select(equal(rows, other), number(), rows));
    return gather_elements(x, broadcast(sources, x.shape()), rank_ - 2);
  }

 private:
  Graph& graph_;
  Dim index_;
  int64_t rank_;
};

Results for_each_step(const Dim& count, const Results& initial,
                      const std::function<Results(const Step&, const Results&)>& body) {
  if (count == 0 || element_count(initial[0].shape()) == 0) return initial;
  const auto pass = [&](const Dim& index, const Results& carried) {
    return LoopPass{body(Step(initial[0], index), carried)};
  };
  return repeat(initial[0].graph(), {.count = count, .initial = initial}, pass).last;
}

Shape batch_of(Value x) { return dims_between(x, 0, require_rank(x, 2).rank() - 2); }
Value with_batch_of(Value x, const Shape& batch) {
  return broadcast(x, batch + dims_between(x, x.rank() - 2, x.rank()));
}
Value diagonal(Value x) { return diagonal_of(x, 0, x.rank() - 2, x.rank() - 1); }
Value offsets_of(Value x) { return diagonal_offsets(x.graph(), x.shape()); }
Value identity_like(Value x) {
  return broadcast(cast(is_zero(offsets_of(x)), x.dtype()), x.shape());
}
Value matrix_at(Call& call, Key key) { return require_rank(widen(call.tensor(key)), 2); }

Value upper_part(Value x) { return select(is_negative(offsets_of(x)), zero_like(x), x); }
Value unit_lower_part(Value x) { return select(is_negative(offsets_of(x)), x, identity_like(x)); }

// As LAPACK's `info`: the first of these that is set, counted from 1, or else 0.
Value first_failure(Value flags) {
  const Value padded =
      pad(flags, zero_like(flags), Shape(flags.rank() - 1) + Shape{1}, Shape(flags.rank()));
  return position_of_extreme(Op::ReduceMax, cast(padded, DType::I32), flags.rank() - 1, false);
}

// The forms that have no result for it.
bool reports_failure(Call& call) {
  return call.flag("check_errors") || (call.result_count() == 1 && !call.mentions("det"));
}

void require_success(Value info, const std::string& rule) {
  require(info.graph(), as_condition(reduce(Op::ReduceMin, flatten_from(is_zero(info), 0), {0})),
          rule);
}

// Of a @ x = b. Only one triangle of `a` is read, and its diagonal only if that is not all ones.
Value solve_triangular(Value a, Value b, bool is_upper, bool has_unit_diagonal) {
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  a = with_batch_of(a, batch);
  b = with_batch_of(b, batch);
  const int64_t rows = a.rank() - 2;
  if (is_upper)
    return reversed(solve_triangular(reversed(reversed(a, rows), rows + 1), reversed(b, rows),
                                     false, has_unit_diagonal),
                    rows);
  return for_each_step(a.shape().at(rows), {b}, [&](const Step& step, const Results& x) {
    const Value known =
        has_unit_diagonal ? step.row(x[0]) : step.row(x[0]) / step.row(step.column(a));
    const Value row = step.row_numbers(a);
    return Results{select(less(step.number(), row), x[0] - step.column(a) * known,
                          select(equal(row, step.number()), known, x[0]))};
  })[0];
}

struct LuFactors {
  // Both triangles in one matrix.
  Value packed;
  // For each step, the row that was swapped in, counted from 1.
  Value pivots;

  Value info() const { return first_failure(is_zero(diagonal(packed))); }

  // For each row of the factors, which one of the matrix it is. [..., rows, 1].
  Value row_order() const {
    const Value numbers = positions(packed.graph(), DType::I64, row_count(packed), 0, 2);
    const Value others = unsqueeze(cast(pivots, DType::I64) + -1.0, {pivots.rank()});
    return for_each_step(last_size(pivots), {with_batch_of(numbers, batch_of(packed))},
                         [&](const Step& step, const Results& order) {
                           return Results{step.with_rows_swapped(order[0], step.row(others))};
                         })[0];
  }

  Value permutation_matrix() const {
    const Value order = transpose_matrix(row_order());
    return cast(equal(positions(packed.graph(), DType::I64, last_size(order), 0, 2), order),
                packed.dtype());
  }

  Results unpacked() const {
    const int64_t rows = packed.rank() - 2;
    const Dim count = last_size(pivots);
    return {permutation_matrix(), unit_lower_part(slice_axis(packed, rows + 1, 0, count)),
            upper_part(slice_axis(packed, rows, 0, count))};
  }

  Value solve(Value b, bool is_transposed) const {
    const Value permutation = permutation_matrix();
    if (is_transposed) {
      const Value turned = transpose_matrix(packed);
      return matmul(permutation, solve_triangular(turned, solve_triangular(turned, b, false, false),
                                                  true, true));
    }
    return solve_triangular(
        packed, solve_triangular(packed, matmul(transpose_matrix(permutation), b), false, true),
        true, false);
  }

  // The diagonal, negated where rows were swapped.
  Value signed_diagonal() const {
    const Value own = positions(packed.graph(), pivots.dtype(), last_size(pivots)) + 1.0;
    return select(equal(pivots, own), diagonal(packed), -diagonal(packed));
  }
};

LuFactors factor_lu(Value a, Call& call) {
  if (!call.flag("pivot", true)) fail("it is not supported without pivoting");

  const int64_t rows = a.rank() - 2;
  const Dim count = min(a.shape().at(rows), a.shape().at(rows + 1));
  const Value no_pivots = zeros(a.graph(), DType::I64, batch_of(a) + Shape{count, 1});
  const Results done =
      for_each_step(count, {a, no_pivots}, [&](const Step& step, const Results& state) {
        const Value row = step.row_numbers(a);
        const Value column = step.column_numbers(a);
        const Value sizes =
            select(less(row, step.number()), -one_like(a), abs(step.column(state[0])));
        const Value chosen = position_of_extreme(Op::ReduceMax, sizes, rows, false);
        const Value x = step.with_rows_swapped(state[0], chosen);
        const Value pivot = step.row(step.column(x));
        const Value factors = select(is_zero(pivot), step.column(x), step.column(x) / pivot);
        const Value below = select(less(step.number(), column), x - factors * step.row(x),
                                   select(equal(column, step.number()), factors, x));
        return Results{
            select(less(step.number(), row), below, x),
            select(equal(step.row_numbers(no_pivots), step.number()), chosen + 1.0, state[1])};
      });
  const LuFactors lu{done[0], squeeze(done[1], {rows + 1})};
  if (reports_failure(call)) require_success(lu.info(), "needs a matrix that is not singular");
  return lu;
}

// `solve` is of a @ x = b, or with a transposed if it is told so. The argument "left" may ask for
// x @ a = b.
Value solve_from_either_side(Call& call, Value b, const std::function<Value(Value, bool)>& solve) {
  return call.flag("left", true) ? solve(b, false)
                                 : transpose_matrix(solve(transpose_matrix(b), true));
}

Results solved(Call& call) {
  const Value a = matrix_at(call, 0);
  const LuFactors lu = factor_lu(a, call);
  const Value b = widen(call.tensor(1));
  const bool is_vector = b.rank() == 1 || b.shape() == dims_between(a, 0, a.rank() - 1);
  const Value x = solve_from_either_side(
      call, is_vector ? unsqueeze(b, {b.rank()}) : b,
      [&](Value right, bool is_transposed) { return lu.solve(right, is_transposed); });
  return {x, lu.packed, lu.pivots, lu.info()};
}

Value solved_by_factors(Call& call) {
  const LuFactors lu{matrix_at(call, 0), call.tensor(1)};
  const bool is_adjoint = call.flag("adjoint");
  return solve_from_either_side(call, matrix_at(call, 2), [&](Value b, bool is_transposed) {
    return lu.solve(b, is_transposed != is_adjoint);
  });
}

// PyTorch's gradients expect the factors of a row-major matrix to be those of its transpose.
Results determinant(Call& call) {
  const Value a = matrix_at(call, 0);
  const LuFactors lu = factor_lu(is_row_major(call.declared(0)) ? transpose_matrix(a) : a, call);
  const Value factors = lu.signed_diagonal();
  const Ints last{factors.rank() - 1};
  if (!call.mentions("slogdet"))
    return {reduce(Op::ReduceProduct, factors, last), lu.packed, lu.pivots};
  return {reduce(Op::ReduceProduct, sign(factors), last),
          reduce(Op::ReduceSum, log(abs(factors)), last), lu.packed, lu.pivots};
}

Results unpacked_factors(Call& call) {
  Results parts = LuFactors{matrix_at(call, 0), call.tensor(1)}.unpacked();
  const Value empty = zeros(call.graph(), parts[0].dtype(), {0});
  if (!call.flag("unpack_pivots", true)) parts[0] = empty;
  if (!call.flag("unpack_data", true)) parts[1] = parts[2] = empty;
  return parts;
}

Value lower_factor(Value x, Call& call) { return call.flag("upper") ? transpose_matrix(x) : x; }

Results cholesky(Call& call) {
  const Value a = lower_factor(matrix_at(call, 0), call);
  const Value both = for_each_step(last_size(a), {a}, [&](const Step& step, const Results& x) {
    const Value column = step.column(x[0]) / sqrt(step.row(step.column(x[0])));
    const Value number = step.column_numbers(a);
    return Results{select(less(step.number(), number), x[0] - column * transpose_matrix(column),
                          select(equal(number, step.number()), column, x[0]))};
  })[0];
  const Value lower = transpose_matrix(upper_part(transpose_matrix(both)));
  const Value info = first_failure(!less(zero_like(a), diagonal(lower)));
  if (reports_failure(call)) require_success(info, "needs a matrix that is positive definite");
  return {lower_factor(lower, call), info};
}

Value solve_by_cholesky(Value factor, Value b, Call& call) {
  const Value lower = lower_factor(factor, call);
  return solve_triangular(transpose_matrix(lower), solve_triangular(lower, b, false, false), true,
                          false);
}

// Each step reflects the rows from its own on, by I - tau * v * v.T, as LAPACK's geqrf does.
Results householder_factors(Value a) {
  const int64_t rows = a.rank() - 2;
  const Dim count = min(a.shape().at(rows), a.shape().at(rows + 1));
  const Value no_scales = broadcast(zero_like(a), batch_of(a) + Shape{1, count});
  const Results done =
      for_each_step(count, {a, no_scales}, [&](const Step& step, const Results& state) {
        const Value x = state[0];
        const Value row = step.row_numbers(a);
        const Value column = step.column_numbers(a);
        const Value head = step.row(step.column(x));
        const Value tail = select(less(step.number(), row), step.column(x), zero_like(a));
        const Value rest = l2_norm(tail, {rows});
        const Value length = hypotenuse(head, rest);
        const Value image =
            select(is_zero(rest), head, select(has_sign_bit(head), length, -length));
        const Value scale = select(is_zero(rest), rest, (image - head) / image);
        const Value v = select(equal(row, step.number()), one_like(a),
                               select(is_zero(rest), tail, tail / (head - image)));
        const Value reflected = x - scale * v * reduce(Op::ReduceSum, v * x, {rows});
        const Value own =
            select(less(step.number(), row), v, select(equal(row, step.number()), image, x));
        return Results{
            select(less(step.number(), column), reflected,
                   select(equal(column, step.number()), own, x)),
            select(equal(step.column_numbers(no_scales), step.number()), scale, state[1])};
      });
  return {done[0], squeeze(done[1], {rows})};
}

// The transpose of the product of the reflections, times `x`.
Value reflected_in_turn(Value reflectors, Value scales, Value x) {
  const Value vectors = unit_lower_part(reflectors);
  const Value row_of_scales = unsqueeze(require_rank(scales, 1), {scales.rank() - 1});
  return for_each_step(last_size(scales), {x}, [&](const Step& step, const Results& y) {
    const Value v = step.column(vectors);
    return Results{y[0] - step.column(row_of_scales) * v *
                              reduce(Op::ReduceSum, v * y[0], {x.rank() - 2})};
  })[0];
}

Value orthogonal_factor(Value reflectors, Value scales) {
  const Dim rows = row_count(reflectors);
  const Value identity =
      identity_like(broadcast(zero_like(reflectors), batch_of(reflectors) + Shape{rows, rows}));
  return transpose_matrix(reflected_in_turn(reflectors, scales, identity));
}

Value first_columns(Value x, const Shape& shape) {
  return slice_axis(x, x.rank() - 1, 0, shape.at(x.rank() - 1));
}

Results qr_factors(Call& call) {
  const Results factors = householder_factors(matrix_at(call, 0));
  const int64_t rows = factors[0].rank() - 2;
  const Value r = upper_part(slice_axis(factors[0], rows, 0, call.result_shape(1).at(rows)));
  if (call.text("mode") == "r") return {zeros(call.graph(), r.dtype(), {0}), r};
  return {first_columns(orthogonal_factor(factors[0], factors[1]), call.result_shape()), r};
}

Value multiplied_by_reflections(Call& call) {
  Value q = orthogonal_factor(matrix_at(call, 0), widen(call.tensor(1)));
  if (call.flag("transpose")) q = transpose_matrix(q);
  return call.flag("left", true) ? matmul(q, matrix_at(call, 2)) : matmul(matrix_at(call, 2), q);
}

}  // namespace

Operators factorization_operators() {
  return {
      {"linalg_lu_factor_ex _lu_with_info",
       [](Call& call) {
         const LuFactors lu = factor_lu(matrix_at(call, 0), call);
         return Results{lu.packed, lu.pivots, lu.info()};
       }},
      {"linalg_lu", [](Call& call) { return factor_lu(matrix_at(call, 0), call).unpacked(); }},
      {"lu_unpack", unpacked_factors},
      {"linalg_lu_solve", solved_by_factors},
      {"_linalg_solve_ex linalg_solve", solved},
      {"linalg_inv_ex linalg_inv",
       [](Call& call) {
         const LuFactors lu = factor_lu(matrix_at(call, 0), call);
         return Results{lu.solve(identity_like(lu.packed), false), lu.info()};
       }},
      {"_linalg_det _linalg_slogdet linalg_det linalg_slogdet", determinant},
      {"linalg_solve_triangular",
       [](Call& call) {
         const Value a = matrix_at(call, 0);
         return solve_from_either_side(call, matrix_at(call, 1), [&](Value b, bool is_transposed) {
           return solve_triangular(is_transposed ? transpose_matrix(a) : a, b,
                                   call.flag("upper") != is_transposed, call.flag("unitriangular"));
         });
       }},
      {"triangular_solve",
       [](Call& call) {
         const Value a = matrix_at(call, 1);
         const bool is_transposed = call.flag("transpose");
         return Results{solve_triangular(
                            is_transposed ? transpose_matrix(a) : a, matrix_at(call, 0),
                            call.flag("upper", true) != is_transposed, call.flag("unitriangular")),
                        broadcast(a, call.result_shape(1))};
       }},
      {"linalg_cholesky_ex linalg_cholesky", cholesky},
      {"cholesky_solve",
       [](Call& call) { return solve_by_cholesky(matrix_at(call, 1), matrix_at(call, 0), call); }},
      {"cholesky_inverse",
       [](Call& call) {
         return solve_by_cholesky(matrix_at(call, 0), identity_like(matrix_at(call, 0)), call);
       }},
      {"_linalg_check_errors",
       [](Call& call) {
         call.ignore({1, "is_matrix"});
         require_success(call.tensor(0),
                         "needs a matrix that is not singular, or is positive definite");
         return Results();
       }},
      {"geqrf", [](Call& call) { return householder_factors(matrix_at(call, 0)); }},
      {"linalg_qr", qr_factors},
      {"linalg_householder_product",
       [](Call& call) {
         return first_columns(orthogonal_factor(matrix_at(call, 0), widen(call.tensor(1))),
                              call.result_shape());
       }},
      {"ormqr", multiplied_by_reflections},
  };
}

}  // namespace tenon::torch
