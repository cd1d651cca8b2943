//! Protocol buffers, with buffers that start small and grow as needed. The usual ones would take
//! 16 KiB for each agent's stream.

use std::marker::PhantomData;

use prost::Message;
use tonic::codec::{BufferSettings, Codec};
use tonic_prost::{ProstCodec, ProstDecoder, ProstEncoder};

const FIRST_BYTES: usize = 256;
/// tonic's own default: a stream's messages are sent once they fill this much.
const BATCH_BYTES: usize = 32 << 10;

#[derive(smart_default::SmartDefault)]
pub(super) struct SmallCodec<T, U>(PhantomData<(T, U)>);

impl<T: Message + 'static, U: Message + Default + 'static> Codec for SmallCodec<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = ProstDecoder<U>;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<T, U>::raw_encoder(BufferSettings::new(FIRST_BYTES, BATCH_BYTES))
    }

    fn decoder(&mut self) -> Self::Decoder {
        ProstCodec::<T, U>::raw_decoder(BufferSettings::new(FIRST_BYTES, BATCH_BYTES))
    }
}
