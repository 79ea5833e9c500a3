"""A guest that uses only the bindings that componentize-py generates from the WIT."""

from componentize_py_types import Err
from wit_world import exports
from wit_world.exports import divide
from wit_world.imports import delivery, errors, publishers, types


class DivideLater(exports.DivideLater):
    def handle(self, payload: types.Division) -> None:
        print(f"dividing {payload.dividend} on attempt {delivery.attempt()}", flush=True)
        if delivery.attempt() == 1:
            raise Err(errors.HandlerError_Retryable("not yet"))
        publishers.send_quotient(types.Quotient(payload.dividend // payload.divisor), None)


class Divide(exports.Divide):
    def handle(self, payload: types.Division) -> types.Quotient:
        if payload.divisor == 0:
            raise Err(divide.HandlerError_RpcError(types.DivideRpcError(types.DivideCode_ByZero(), None)))
        return types.Quotient(payload.dividend // payload.divisor)
