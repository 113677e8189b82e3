// QARMA-64 with 7 rounds and the S-box sigma1, as in src/sealed/cipher, unrolled over three cycles.
//
// Hold the inputs steady. `result` is right in the third cycle, and until they change.
module qarma64 (
    input  logic         clock,
    input  logic         is_decrypt,
    input  logic [127:0] key,         // whitening half, then core half
    input  logic [ 63:0] tweak,
    input  logic [ 63:0] block,
    output logic [ 63:0] result
);
    localparam int ROUNDS = 7;
    // Registers lie between this round and the one before, which splits 16 S-box layers 5, 6, 5.
    localparam int CUT = 5;

    localparam logic [63:0] ALPHA = 64'hc0ac29b7c97c50dd;
    localparam logic [64*ROUNDS-1:0] CONSTANTS = {
        64'h3f84d5b5b5470917, 64'hbe5466cf34e90c6c, 64'h452821e638d01377, 64'h082efa98ec4e6c89,
        64'ha4093822299f31d0, 64'h13198a2e03707344, 64'h0000000000000000
    };

    // Cell 0 is the highest four bits. A table's hexadecimal digits are its entries, in order.
    localparam logic [63:0] SIGMA1 = 64'hade6f735980cb124;
    localparam logic [63:0] TAU = 64'h0b6da1c75e38f492;
    localparam logic [63:0] TAU_INVERSE = 64'h05fad827be41639c;
    localparam logic [63:0] TWEAK_SHUFFLE = 64'h65ef01237cd489ab;
    localparam logic [63:0] LFSR_CELLS = 64'hff0ff000f00f0f00;

    function automatic logic [3:0] cell_at(input logic [63:0] word, input logic [3:0] index);
        cell_at = word[{~index, 2'b00}+:4];
    endfunction

    function automatic logic [63:0] look_up(input logic [63:0] entries, input logic [63:0] indices);
        for (int i = 0; i < 64; i += 4) look_up[i+:4] = cell_at(entries, indices[i+:4]);
    endfunction

    function automatic logic [63:0] substitute(input logic [63:0] word);
        substitute = look_up(SIGMA1, word);
    endfunction

    // The matrix circ(0, rho, rho^2, rho), which is its own inverse.
    function automatic logic [63:0] mix_columns(input logic [63:0] word);
        logic [63:0] near, far;
        near = {word[47:0], word[63:48]} ^ {word[15:0], word[63:16]};
        far  = {word[31:0], word[63:32]};
        for (int i = 0; i < 64; i += 4)
            mix_columns[i+:4] = {near[i+:3], near[i+3]} ^ {far[i+:2], far[i+2+:2]};
    endfunction

    function automatic logic [63:0] diffuse(input logic [63:0] word);
        diffuse = mix_columns(look_up(word, TAU));
    endfunction

    function automatic logic [63:0] undiffuse(input logic [63:0] word);
        undiffuse = look_up(mix_columns(word), TAU_INVERSE);
    endfunction

    function automatic logic [63:0] next_tweak(input logic [63:0] word);
        logic [63:0] moved;
        moved = look_up(word, TWEAK_SHUFFLE);
        for (int i = 0; i < 64; i += 4)
            next_tweak[i+:4] = LFSR_CELLS[i] ? {moved[i] ^ moved[i+1], moved[i+1+:3]} : moved[i+:4];
    endfunction

    // Decryption is encryption under other values of these four.
    logic [63:0] w0, w1, k0, first_whitening, last_whitening, core, reflector;
    assign {w0, k0} = key;
    assign w1 = {w0[0], w0[63:2], w0[1] ^ w0[63]};
    assign first_whitening = is_decrypt ? w1 : w0;
    assign last_whitening = is_decrypt ? w0 : w1;
    assign core = is_decrypt ? k0 ^ ALPHA : k0;
    assign reflector = is_decrypt ? mix_columns(k0) : k0;

    // Each block holds a forward round and its mirror image.
    logic [63:0] centre_tweak, reflected, centre_out;
    for (genvar r = 0; r < ROUNDS; r++) begin : round
        logic [63:0] round_tweak, tweakey, forward_in, forward_out, backward_in, backward_out;

        assign tweakey = core ^ round_tweak ^ CONSTANTS[64*r+:64];
        if (r == 0) begin : outermost
            assign round_tweak = tweak;
            assign forward_in = block ^ first_whitening;
            assign forward_out = substitute(forward_in ^ tweakey);
            assign backward_out = substitute(backward_in) ^ tweakey ^ ALPHA;
        end else begin : inner
            assign round_tweak = next_tweak(round[r-1].round_tweak);
            assign forward_out = substitute(diffuse(forward_in ^ tweakey));
            assign backward_out = undiffuse(substitute(backward_in)) ^ tweakey ^ ALPHA;
        end

        if (r == CUT) begin : forward_register
            always_ff @(posedge clock) forward_in <= round[r-1].forward_out;
        end else if (r > 0) begin : forward_wire
            assign forward_in = round[r-1].forward_out;
        end

        if (r == ROUNDS - 1) begin : from_centre
            assign backward_in = centre_out;
        end else if (r == CUT - 1) begin : backward_register
            always_ff @(posedge clock) backward_in <= round[r+1].backward_out;
        end else begin : backward_wire
            assign backward_in = round[r+1].backward_out;
        end
    end

    logic [63:0] centre_in;
    assign centre_tweak = next_tweak(round[ROUNDS-1].round_tweak);
    assign centre_in = round[ROUNDS-1].forward_out ^ last_whitening ^ centre_tweak;
    assign reflected = look_up(diffuse(substitute(diffuse(centre_in))) ^ reflector, TAU_INVERSE);
    assign centre_out = undiffuse(substitute(reflected)) ^ first_whitening ^ centre_tweak;
    assign result = round[0].backward_out ^ last_whitening;
endmodule
