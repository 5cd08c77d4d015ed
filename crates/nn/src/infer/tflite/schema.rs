//! The tables of TensorFlow Lite's schema, with only the fields that we read.

use flatbuffers::{
    Follow, ForwardsUOffset, InvalidFlatbuffer, Table, VOffsetT, Vector, Verifiable, Verifier,
    field_index_to_field_offset as slot,
};

type List<'a, T> = ForwardsUOffset<Vector<'a, T>>;
type TableList<'a, T> = List<'a, ForwardsUOffset<T>>;

/// Declares a table. One list of fields makes both the verifier and the getters, so nothing is read
/// as a type that it was not verified as.
macro_rules! table {
    ($name:ident { $($id:literal $field:ident: $kind:ty),* } $(then $verify_extra:expr)?) => {
        #[derive(Clone, Copy)]
        pub(super) struct $name<'a>(Table<'a>);

        impl<'a> Follow<'a> for $name<'a> {
            type Inner = Self;

            unsafe fn follow(bytes: &'a [u8], offset: usize) -> Self {
                // SAFETY: the caller guarantees a table at `offset`.
                Self(unsafe { Table::new(bytes, offset) })
            }
        }

        impl<'a> Verifiable for $name<'a> {
            fn run_verifier(verifier: &mut Verifier, offset: usize) -> Result<(), InvalidFlatbuffer> {
                let table = verifier.visit_table(offset)?;
                $(let table = table.visit_field::<$kind>(stringify!($field), slot($id), false)?;)*
                $(let table = $verify_extra(table)?;)?
                table.finish();
                Ok(())
            }
        }

        impl<'a> $name<'a> {
            $(pub(super) fn $field(self) -> Option<<$kind as Follow<'a>>::Inner> {
                // SAFETY: the table comes from `flatbuffers::root`, which verified this field.
                unsafe { self.0.get::<$kind>(slot($id), None) }
            })*
        }
    };
}

table!(Model {
    1 operator_codes: TableList<'a, OperatorCode<'a>>,
    2 subgraphs: TableList<'a, SubGraph<'a>>,
    4 buffers: TableList<'a, Buffer<'a>>
});
table!(OperatorCode { 0 deprecated_code: i8, 3 code: i32 });
table!(Buffer { 0 data: List<'a, u8> });
table!(SubGraph {
    0 tensors: TableList<'a, Tensor<'a>>,
    1 inputs: List<'a, i32>,
    2 outputs: List<'a, i32>,
    3 operators: TableList<'a, Operator<'a>>
});
table!(Tensor { 0 shape: List<'a, i32>, 1 element: i8, 2 buffer: u32 });
table!(Operator { 0 code_index: u32, 1 inputs: List<'a, i32>, 2 outputs: List<'a, i32> } then verify_options);

table!(ConvOptions {
    0 padding: i8, 1 stride_x: i32, 2 stride_y: i32, 3 activation: i8, 4 dilation_x: i32, 5 dilation_y: i32
});
table!(DepthwiseOptions {
    0 padding: i8, 1 stride_x: i32, 2 stride_y: i32, 4 activation: i8, 5 dilation_x: i32, 6 dilation_y: i32
});
table!(PoolOptions { 1 stride_x: i32, 2 stride_y: i32, 3 width: i32, 4 height: i32, 5 activation: i8 });
table!(DenseOptions { 0 activation: i8 });
table!(ConcatenationOptions { 0 axis: i32, 1 activation: i8 });
table!(AddOptions { 0 activation: i8 });
table!(ResizeOptions { 2 align_corners: u8, 3 half_pixel_centres: u8 });

const OPTIONS_TAG: VOffsetT = 3;
const OPTIONS: VOffsetT = 4;

/// Declares the members of an operator's union of options, by their tags.
macro_rules! options {
    ($($tag:literal $getter:ident: $kind:ident),*) => {
        fn verify_options<'v, 'o, 'b>(
            table: flatbuffers::TableVerifier<'v, 'o, 'b>,
        ) -> Result<flatbuffers::TableVerifier<'v, 'o, 'b>, InvalidFlatbuffer> {
            let verify = |tag, verifier: &mut Verifier, offset| match tag {
                $($tag => verifier.verify_union_variant::<ForwardsUOffset<$kind>>(stringify!($kind), offset),)*
                _ => Ok(()),
            };
            table.visit_union::<u8, _>("tag", slot(OPTIONS_TAG), "options", slot(OPTIONS), false, verify)
        }

        impl<'a> Operator<'a> {
            $(pub(super) fn $getter(self) -> Option<$kind<'a>> {
                // SAFETY: `verify_options` verified the tag, and the options as the tag's type.
                unsafe {
                    self.0.get::<u8>(slot(OPTIONS_TAG), None).filter(|&tag| tag == $tag)?;
                    self.0.get::<ForwardsUOffset<$kind>>(slot(OPTIONS), None)
                }
            })*
        }
    };
}

options!(
    1 conv: ConvOptions, 2 depthwise: DepthwiseOptions, 5 pool: PoolOptions, 8 dense: DenseOptions,
    10 concatenation: ConcatenationOptions, 11 add: AddOptions, 15 resize: ResizeOptions
);
