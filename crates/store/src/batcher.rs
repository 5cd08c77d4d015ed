//! Group commit: sends all waiting calls to the database as one batch. The fixed cost of a batch (a
//! lock and a commit in SQLite, a round trip and an epoch check in Redis) exceeds that of a call.

use tokio::sync::{mpsc, oneshot};

use crate::error::StoreError;

/// The database does nothing else while a batch runs, which at this size is a few milliseconds.
const MAX_BATCH_SIZE: usize = 1024;

type QueuedCall<Input, Output> = (Input, oneshot::Sender<Result<Output, StoreError>>);

pub(crate) struct Batcher<Input, Output>(mpsc::UnboundedSender<QueuedCall<Input, Output>>);

impl<Input: Send + 'static, Output: Send + 'static> Batcher<Input, Output> {
    /// `run_batch` returns one output for each input, in order.
    pub(crate) fn spawn<F>(run_batch: impl Fn(Vec<Input>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Output>, StoreError>> + Send,
    {
        let (sender, mut queue) = mpsc::unbounded_channel::<QueuedCall<Input, Output>>();
        tokio::spawn(async move {
            while let Some(first) = queue.recv().await {
                // Lets requests that have already arrived join the batch.
                tokio::task::yield_now().await;
                let others = std::iter::from_fn(|| queue.try_recv().ok());
                let calls = std::iter::once(first).chain(others);
                // A caller that timed out during a stall keeps its token.
                let (inputs, callers): (Vec<_>, Vec<_>) =
                    calls.filter(|(_, caller)| !caller.is_closed()).take(MAX_BATCH_SIZE).unzip();
                if inputs.is_empty() {
                    continue;
                }
                match run_batch(inputs).await {
                    Ok(outputs) => std::iter::zip(callers, outputs)
                        .for_each(|(caller, output)| _ = caller.send(Ok(output))),
                    Err(error) => {
                        callers.into_iter().for_each(|caller| _ = caller.send(Err(error.clone())));
                    }
                }
            }
        });
        Self(sender)
    }

    pub(crate) async fn submit(&self, input: Input) -> Result<Output, StoreError> {
        let (caller, output) = oneshot::channel();
        self.0.send((input, caller)).map_err(|_| StoreError::Stopped)?;
        output.await.map_err(|_| StoreError::Stopped)?
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    /// Returns each input with the size of its batch. An input of zero fails its batch.
    fn spawn_echo() -> Batcher<usize, (usize, usize)> {
        Batcher::spawn(async |inputs: Vec<usize>| {
            let outputs = inputs.iter().map(|&input| (input, inputs.len())).collect();
            if inputs.contains(&0) { Err(StoreError::StaleProbe) } else { Ok(outputs) }
        })
    }

    #[tokio::test]
    async fn waiting_calls_share_a_batch_up_to_its_limit() {
        let echo = spawn_echo();
        let outputs = join_all((1..=MAX_BATCH_SIZE + 2).map(|input| echo.submit(input))).await;
        for (input, output) in (1..).zip(outputs) {
            let batch_size = if input <= MAX_BATCH_SIZE { MAX_BATCH_SIZE } else { 2 };
            assert_eq!(output.unwrap(), (input, batch_size));
        }
    }

    #[tokio::test]
    async fn an_error_reaches_its_whole_batch_and_no_other() {
        let echo = spawn_echo();
        let outputs = join_all([echo.submit(1), echo.submit(0)]).await;
        std::assert_matches!(
            outputs[..],
            [Err(StoreError::StaleProbe), Err(StoreError::StaleProbe)]
        );
        assert_eq!(echo.submit(1).await.unwrap(), (1, 1));
    }

    #[tokio::test]
    async fn a_cancelled_call_is_not_run() {
        let echo = spawn_echo();
        assert!(echo.submit(0).now_or_never().is_none());
        assert_eq!(echo.submit(1).await.unwrap(), (1, 1));
    }
}
