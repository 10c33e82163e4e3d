<!-- The least that pcloud plan needs of a scene: a floor, a loose body, and something that pushes. -->
<mujoco model="rod">
  <option timestep="0.004" cone="elliptic"/>
  <default>
    <geom friction="0.4" solref="0.01 1"/>
  </default>
  <worldbody>
    <geom type="plane" size="0.4 0.4 0.01" rgba="0.75 0.68 0.55 1"/>
    <body name="box" pos="0 0 0.018">
      <freejoint/>
      <geom type="box" size="0.04 0.025 0.018" rgba="0.8 0.2 0.15 1"/>
    </body>
    <body name="handle" mocap="true" pos="-0.12 0 0.1"/>
    <body name="rod" pos="-0.12 0 0.1" gravcomp="1">
      <freejoint/>
      <geom type="cylinder" size="0.01 0.05" mass="1" rgba="0.15 0.15 0.17 1"/>
    </body>
  </worldbody>
  <equality>
    <weld body1="handle" body2="rod" solref="0.01 1"/>
  </equality>
</mujoco>
