/** The items of several streams as they come. On leaving, early or not, it waits until every stream has ended. */
export async function* interleave<T>(streams: readonly AsyncIterable<T>[]): AsyncIterable<T> {
  if (streams.length === 1) return yield* streams[0] as AsyncIterable<T>;
  const iterators = streams.map((stream) => stream[Symbol.asyncIterator]());
  // Racing the pending reads would pile up reactions, and the items that they hold, on a stream that is slow.
  const arrived: { iterator: AsyncIterator<T>; result: Promise<IteratorResult<T>> }[] = [];
  let wake = (): void => {};
  const pull = (iterator: AsyncIterator<T>): void => {
    const result = iterator.next();
    const arrive = (): void => {
      arrived.push({ iterator, result });
      wake();
    };
    result.then(arrive, arrive);
  };
  iterators.forEach(pull);
  try {
    for (let open = iterators.length; open > 0; ) {
      if (arrived.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const { iterator, result } = arrived.shift() as (typeof arrived)[number];
      const { done, value } = await result;
      if (done) open--;
      else {
        pull(iterator);
        yield value;
      }
    }
  } finally {
    await Promise.allSettled(iterators.map((iterator) => iterator.return?.()));
  }
}
